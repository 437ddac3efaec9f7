-- functions: 7c9738d56ae88636

-- Only functions change: those that read a document for the page, search chats, and sort by
-- relevance.
