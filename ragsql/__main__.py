from ragsql.cli import main

main(prog_name="ragsql")
