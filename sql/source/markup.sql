-- The parts of a row's text that a reader must turn into words: HTML, and files. A worker does
-- that. Until it has, a rough version serves, in which no markup shows.
--
-- Every pattern here also ends at the end of the text, so it takes linear time.

-- The character of a reference such as "egrave" or "#232". A name that is not listed is a space.
create or replace function ragsql._html_character(name text) returns text
language plpgsql immutable parallel safe as $$
declare
    latin constant text[] := '{  nbsp,iexcl,cent,pound,curren,yen,brvbar,sect,uml,copy,ordf,laquo,not,
        shy,reg,macr,deg,plusmn,sup2,sup3,acute,micro,para,middot,cedil,sup1,ordm,raquo,frac14,frac12,
        frac34,iquest,Agrave,Aacute,Acirc,Atilde,Auml,Aring,AElig,Ccedil,Egrave,Eacute,Ecirc,Euml,
        Igrave,Iacute,Icirc,Iuml,ETH,Ntilde,Ograve,Oacute,Ocirc,Otilde,Ouml,times,Oslash,Ugrave,
        Uacute,Ucirc,Uuml,Yacute,THORN,szlig,agrave,aacute,acirc,atilde,auml,aring,aelig,ccedil,
        egrave,eacute,ecirc,euml,igrave,iacute,icirc,iuml,eth,ntilde,ograve,oacute,ocirc,otilde,ouml,
        divide,oslash,ugrave,uacute,ucirc,uuml,yacute,thorn,yuml}';  -- From U+00A0 on.
    others constant jsonb := '{
        "amp": "&", "lt": "<", "gt": ">", "quot": "\"", "apos": "''", "nbsp": " ", "shy": "",
        "zwj": "", "zwnj": "", "OElig": "Œ", "oelig": "œ", "Scaron": "Š", "scaron": "š", "Yuml": "Ÿ",
        "ndash": "–", "mdash": "—", "lsquo": "‘", "rsquo": "’", "sbquo": "‚", "ldquo": "“",
        "rdquo": "”", "bdquo": "„", "bull": "•", "hellip": "…", "euro": "€", "trade": "™"}';
    code constant bigint := case
        when name ~ '^#[0-9]+$' then substr(name, 2)::bigint
        when name ~* '^#x[0-9a-f]+$' then ('0' || substr(name, 2))::bigint
        else 159 + array_position(latin, name) end;
begin
    return coalesce(others ->> name, case
        when code between 32 and 126 or code between 161 and 55295 or code between 57344 and 917503
        then chr(code::integer) else ' ' end);
end $$;

-- HTML less the elements whose own attributes hide them, as readers/text/hidden.py has it: a span
-- that is not displayed, and letters too small to see, up to a tag that sets another size.
create or replace function ragsql._unhidden(html text) returns text
language plpgsql immutable parallel safe as $$
declare
    undisplayed constant text := '[\s;"''=](?:display\s*:\s*none|visibility\s*:\s*hidden)'
        '|\shidden(?:[\s=/>]|$)';
    sized constant text := '[\s;"''=]font(?:-size)?\s*:\s*';
    tiny constant text := sized || '(?:(?:0+(?:\.0*)?|\.0+)[a-z%]*|(?:0?\.[0-9]+|1)p[xt])(?![\w.])';
    boxless constant text[] := '{body,br,col,hr,html,img,input,link,meta,source,wbr}';
    kept text[];
    piece text collate "C";
    tag text collate "C";
    name text;
    hider text;
    is_tiny boolean;
    depth integer := 0;  -- How many tags of the hider's name are open.
begin
    if html collate "C" !~* (undisplayed || '|' || tiny) then
        return html;
    end if;
    for piece in select string_to_table('>' || html, '<') loop
        tag := lower(split_part(piece, '>', 1) collate "C");
        name := substring(left(tag, 40) from '^/?[a-z][a-z0-9-]*');
        if depth > 0 and not (is_tiny and name is not null and tag ~ sized and tag !~ tiny) then
            depth := depth + case name when hider then 1 when '/' || hider then -1 else 0 end;
            continue when depth > 0;
        elsif name = 'span' and tag ~ undisplayed or name <> all(boxless) and tag ~ tiny then
            hider := name;
            is_tiny := not (name = 'span' and tag ~ undisplayed);
            depth := 1;
            continue;
        end if;
        depth := 0;
        kept := array_append(kept, piece);
    end loop;
    return substr(array_to_string(kept, '<'), 2);
end $$;

create or replace function ragsql._html_text(html text) returns text
language plpgsql immutable parallel safe set search_path from current as $$
declare
    tag_end constant text :=
        $re$(?:[^>=]|=\s*(?:"[^"]*(?:"|$)|'[^']*(?:'|$)|[^"'>\s]))*(?:=\s*)?(?:>|$)$re$;
    in_a_line constant text := 'a|abbr|b|code|del|em|font|i|ins|mark|s|small|span|strong|sub|sup|u';
    plain text := html collate "C";
    unseen text;
begin
    foreach unseen in array '{script,style,noscript,template,title}'::text[] loop
        plain := regexp_replace(plain, format('<%1$s[\s>].*?(?:</%1$s\s*?>|$)', unseen), ' ', 'gi');
    end loop;
    plain := _unhidden(regexp_replace(plain, '<!--.*?(?:-->|$)', '', 'g'));
    plain := regexp_replace(plain, format('</?(?:%s)(?:>|\s%s)', in_a_line, tag_end), '', 'gi');
    plain := regexp_replace(plain, '<[a-zA-Z/!?]' || tag_end, E'\n', 'g');
    if strpos(plain, '&') > 0 then
        select string_agg(case
                   when place = 1 then piece when name is null then '&' || piece
                   else _html_character(name) || substr(piece, length(name) + 2) end,
               '' order by place)
        into plain
        from string_to_table(plain, '&') with ordinality as pieces(piece, place), substring(
            left(piece, 34) from '^(#[0-9]{1,9}|#[xX][0-9a-fA-F]{1,8}|[a-zA-Z][a-zA-Z0-9]{1,31});'
        ) as name;
    end if;
    plain := regexp_replace(plain, '[ \t\r]+', ' ', 'g');
    return btrim(regexp_replace(plain, ' ?\n[ \n]*', E'\n', 'g'), E' \n\uFEFF');
end $$;

-- A quick test, which only a text with a block of HTML must pass.
create or replace function ragsql._may_have_html(markdown text) returns boolean
language sql immutable parallel safe
return strpos(markdown collate "C", '<') > 0
and markdown collate "C" ~ '(?:^\uFEFF?|[\n\r]) {0,3}<[a-zA-Z/!?]';

-- Markdown, cut into its blocks of HTML and the rest, by CommonMark's rules. Two things are added,
-- for a column that is all HTML: a blank line ends no page, script or style, and a block goes on
-- after one if an indented tag follows, or a common one.
create or replace function ragsql._markdown_parts(markdown text) returns setof ragsql._part
language plpgsql immutable parallel safe set search_path from current as $$
declare
    block constant text := '^ {0,3}<(?:[!?]|/?(?:address|article|aside|blockquote|body|caption|center'
        '|col|colgroup|dd|details|dialog|dir|div|dl|dt|fieldset|figcaption|figure|footer|form|h[1-6]'
        '|head|header|hr|html|iframe|legend|li|link|main|menu|nav|ol|p|pre|script|search|section|style'
        '|summary|table|tbody|td|textarea|tfoot|th|thead|title|tr|ul)(?:\s|/?>|$))';
    lone_tag constant text := '^ {0,3}</?[a-z][a-z0-9-]*(?:\s[^<>]*)?/?>\s*$';
    next_tag constant text :=
        '^(?:(?:\t| {4})\s*</?[a-z][a-z0-9-]*| *</?(?:a|b|br|em|font|i|img|span|strong))(?:\s|/?>|$)';
    opener constant text := '<!--|<(?:html|script|style|pre|textarea)(?:[ \t\r>]|$)';
    lines constant text[] := string_to_array(
        regexp_replace(ltrim(markdown collate "C", E'\uFEFF'), '\r\n?', E'\n', 'g'), E'\n');
    line text collate "C";
    fence text;  -- The marks that opened the code that this line is in.
    closer text;  -- What must come before the block can end.
    opened text;
    ends_with_closer boolean;
    in_block boolean := false;
    is_html boolean := false;
    after_blank boolean := true;
    first integer := 1;
begin
    for place in 1..cardinality(lines) loop
        line := lower(lines[place] collate "C");
        if fence is not null then
            line := btrim(line, E' \t\r');
            fence := case when not line ^@ fence or ltrim(line, left(fence, 1)) <> '' then fence end;
        elsif line !~ '\S' then
            in_block := closer is not null;
        elsif not in_block then
            in_block := line ~ block or after_blank and line ~ lone_tag
                or is_html and line ~ next_tag;
            ends_with_closer := line ~ format('^\s*(?:%s)', opener);
            fence := case when line ~ '^ {0,3}(?:```+[^`]*$|~~~)'
                then substring(ltrim(left(line, 100)) from '^`+|^~+') end;
            if in_block <> is_html and place > 1 then
                return next (case when is_html then 'block' end, null,
                             array_to_string(lines[first:place - 1], E'\n'), null)::_part;
                first := place;
            end if;
            is_html := in_block;
        end if;
        if in_block then
            if closer is null and line ~ '<html(?:[\s>]|$)' then
                closer := '</html';
            elsif closer is null and line ~ opener then  -- The last that the line opens counts.
                select ltrim(piece[1], '<') into opened
                from regexp_matches(line, opener, 'g') with ordinality as found(piece, number)
                order by number desc limit 1;
                opened := rtrim(opened, E' \t\r>');
                closer := case opened when '!--' then '-->' else '</' || opened end;
                line := split_part(line, '<' || opened, -1);
            end if;
            if strpos(line, closer) > 0 then
                closer := null;
                in_block := not ends_with_closer;
            end if;
        end if;
        after_blank := line !~ '\S' or line ~ '^ {0,3}#';
    end loop;
    return next (case when is_html then 'block' end, null,
                 array_to_string(lines[first:], E'\n'), null)::_part;
end $$;

-- The parts that a worker is to read of a row, or null if it is Markdown with no HTML.
create or replace function ragsql._row_parts(r ragsql._change) returns ragsql._part[]
language plpgsql immutable parallel safe set search_path from current as $$
declare
    parts _part[];
    part _part;
begin
    if r.parts is null and not _may_have_html(r.content) then
        return null;
    end if;
    foreach part in array coalesce(r.parts, array[(null, null, r.content, null)::_part]) loop
        if num_nonnulls(part.format, part.name) = 0 and _may_have_html(part.text) then
            parts := parts || array(select _markdown_parts(part.text));
        elsif num_nonnulls(part.text, part.bytes) > 0 then
            parts := parts || part;
        end if;
    end loop;
    return case when r.parts is not null or exists (select from unnest(parts) where format = 'block')
        then coalesce(parts, '{}') end;
end $$;

-- What stands for the parts until a worker has read them.
create or replace function ragsql._rough_text(parts ragsql._part[]) returns text
language plpgsql immutable strict parallel safe set search_path from current as $$
begin
    return (
        select coalesce(string_agg(nullif(case
            when suffix in ('block', 'html', 'htm', 'xhtml') then _html_text(p.text)
            when suffix in ('eml', 'emlx', 'ipynb', 'mht', 'mhtml', 'rtf') then null
            else btrim(p.text, E'\n')
        end, ''), E'\n\n' order by p.ordinality), '')
        from unnest(parts) with ordinality as p,
             coalesce(p.format, lower(split_part(p.name, '.', -1))) as suffix);
end $$;

-- Small parts may be compressed. Large ones are not worth unpacking just to be measured.
create or replace function ragsql._parts_size(parts ragsql._part[]) returns bigint
language plpgsql immutable parallel safe as $$
declare
    large constant integer := 500000;
begin
    if parts is null or pg_column_size(parts) > large then
        return coalesce(pg_column_size(parts), 0);
    end if;
    return (select coalesce(sum(coalesce(octet_length(text), octet_length(bytes))), 0)
            from unnest(parts));
end $$;
