from finazsm.cli.main import main

main()
