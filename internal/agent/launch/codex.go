package launch

func adaptCodex(*Start) error { return nil }
