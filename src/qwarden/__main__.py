from qwarden.cli.app import main

main()
