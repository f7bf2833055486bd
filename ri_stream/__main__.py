from ri_stream.cli.main import main

main()
