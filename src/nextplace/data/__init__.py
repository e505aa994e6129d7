"""Check-ins and places as plain data, their geography and sessions, and a simulated city."""
