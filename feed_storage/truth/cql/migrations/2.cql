-- From format 1 to format 2 of the CQL store. Every statement must be safe to run twice.
-- Add one column a statement, as `ALTER TABLE t ADD c type`, which is skipped if the column is there already.

-- When a call last changed a tie, and the latest time that an import file gave for it. See records/ties.py.
ALTER TABLE ties ADD called bigint;
ALTER TABLE ties ADD imported bigint;
