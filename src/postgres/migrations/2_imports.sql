-- Imports that commit in pieces.

-- The locators that a gate may follow.
CREATE VIEW verifiable_locators AS SELECT * FROM locators;
