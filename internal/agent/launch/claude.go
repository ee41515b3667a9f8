package launch

func adaptClaude(*Start) error { return nil }
