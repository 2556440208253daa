"""The host side of pinproof. Its public interface is the command line; nothing here is importable API."""
