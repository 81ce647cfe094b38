from veilpress_verify.cli import main

raise SystemExit(main())
