from rebarlab_cli.main import main

main()
