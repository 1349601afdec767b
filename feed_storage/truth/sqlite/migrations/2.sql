-- From format 1 to format 2 of the SQLite store. The whole file runs in one transaction.

-- When a call last changed a tie, and the latest time that an import file gave for it. See records/ties.py.
ALTER TABLE ties ADD COLUMN called INTEGER NOT NULL DEFAULT 0;
ALTER TABLE ties ADD COLUMN imported INTEGER NOT NULL DEFAULT 0;
