from hgr_cli import main

raise SystemExit(main())
