package sandbox

// Copy returns the file that commands see in place of the host's, such as a redacted one. The mode is 0 if they see the host's.
func (s *Lease) Copy(absolute string) (content string, mode uint32) { return s.view.Copy(absolute) }
