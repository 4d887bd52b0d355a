"""The database: connections, transactions, tables, the schema's version and logins."""
