"""HTTP on the wire, cookies, logins and the browser."""
