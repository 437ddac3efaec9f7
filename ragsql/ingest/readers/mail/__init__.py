"""Readers of mail as programs keep it: as MIME, as Outlook saves it, and in mailboxes."""
