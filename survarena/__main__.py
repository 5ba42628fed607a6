from survarena.cli import main

main()
