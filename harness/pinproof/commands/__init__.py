"""One module a command, each with `main(arguments) -> Exit`. Imported only when its command is given."""
