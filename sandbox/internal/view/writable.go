package view

// Writable returns the directories outside the roots and the scratch directories that all of the task's
// commands can write: those with a layer for that, and those of the host itself.
func (v *View) Writable() (layered, direct []string) {
	for _, p := range v.plan.Pieces {
		switch p.Kind {
		case cache, private:
			layered = append(layered, p.Path)
		case shared:
			direct = append(direct, p.Path)
		default:
		}
	}
	return layered, direct
}
