"""An antenna's whole job: from a file or a target to a table, a page and a FERS scenario."""
