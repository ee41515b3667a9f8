package view

// Copy returns the file of its own that the view shows at a path, such as a redacted one. The mode is 0 if there is none.
func (v *View) Copy(absolute string) (content string, mode uint32) {
	shown := v.plan.Files[absolute]
	return shown.Content, shown.Mode
}
