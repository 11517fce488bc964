from catloop.cli import main

main()
