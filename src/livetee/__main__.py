from livetee.cli.main import main

main()
