package launch

func adaptOpenCode(*Start) error { return nil }
