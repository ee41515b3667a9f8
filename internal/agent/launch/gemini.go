package launch

func adaptGemini(*Start) error { return nil }
