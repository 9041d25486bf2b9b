from rebarlab_cli.main import main

if __name__ == "__main__":  # a spawned task imports this module again
    main()
