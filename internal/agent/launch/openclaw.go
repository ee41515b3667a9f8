package launch

func adaptOpenClaw(*Start) error { return nil }
