package history

import (
	"path"
	"slices"
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/internal/format/dbimage"
	"clawrun/snapshot"
)

// anyObject reports whether the operation has a wanted effect on a database. It reads only the record.
func anyObject(op snapshot.Operation, wanted func(dbimage.Effect) bool) bool {
	return slices.ContainsFunc(dbimage.NetEffects(op.Databases), func(s dbimage.Summary) bool { return slices.ContainsFunc(s.Effects, wanted) })
}

// namesObject reports whether a path stands for an object of a database. That is like a file at the top of the workspace,
// except that its name works in any directory there, with or without its schema.
func namesObject(p api.Path, workspace, name string) bool {
	isHere := workspace == "" || safefs.Within(p.Dir, workspace)
	return isHere && (p.Written == name || p.Written == "public."+name || strings.HasSuffix(name, "."+p.Written)) || workspace != "" && safefs.Within(path.Join(workspace, name), p.Absolute)
}

// changedObject is changedAny for databases.
func changedObject(op snapshot.Operation, query *api.Log) bool {
	return anyObject(op, func(effect dbimage.Effect) bool {
		return (!query.Deleted || effect.Loses()) && slices.ContainsFunc(query.Paths, func(p api.Path) bool { return namesObject(p, op.Workspace, effect.Name) })
	})
}

func hasObjectLike(op snapshot.Operation, text string) bool {
	return anyObject(op, func(effect dbimage.Effect) bool {
		return strings.Contains(strings.ToLower(effect.Name), strings.ToLower(text))
	})
}

// selectObjects returns the operation's effects on the objects that the paths name, or on all if there are none. It also returns the paths that name none.
func selectObjects(op snapshot.Operation, paths []api.Path) (selected []dbimage.Summary, unnamed []api.Path) {
	selected, unnamed = dbimage.NetEffects(op.Databases), slices.Clone(paths)
	for i := 0; i < len(selected) && len(paths) > 0; i++ {
		selected[i].Effects = slices.DeleteFunc(selected[i].Effects, func(effect dbimage.Effect) bool {
			names := func(p api.Path) bool {
				p.Absolute, p.Dir = resolve([]api.Path{p}, op.Workspace)[0], op.Workspace
				return namesObject(p, op.Workspace, effect.Name)
			}
			unnamed = slices.DeleteFunc(unnamed, names)
			return !slices.ContainsFunc(paths, names)
		})
	}
	return selected, unnamed
}

// withholds reports whether the asker is a command that could not read a database itself.
func (a asker) withholds(url string) bool {
	return a.inside != nil && !slices.Contains(a.Grants.Of(a.inside.Request.Workspace).Values(api.GrantDatabase), url)
}

// inTheWay says what kind of thing the conflicts are about.
func inTheWay(conflicts []api.Conflict) string {
	switch {
	case !slices.ContainsFunc(conflicts, func(c api.Conflict) bool { return c.Database != "" }):
		return "paths"
	case slices.ContainsFunc(conflicts, func(c api.Conflict) bool { return c.Database == "" }):
		return "paths and tables"
	}
	return "tables"
}
