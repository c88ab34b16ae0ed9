from melbook.cli import main

main()
