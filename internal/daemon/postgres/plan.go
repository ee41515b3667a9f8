package postgres

import (
	"cmp"
	"slices"
	"strings"

	"clawrun/internal/format/dbimage"
)

// node is an item with its details, and its place among the others of its image.
type node struct {
	*dbimage.Item
	details
	needs, dependents []*node
}

// graph is an image in the order in which it can be made.
type graph struct {
	nodes []*node
	byKey map[string]*node
}

func graphOf(image *dbimage.Image) graph {
	g, position := graph{byKey: map[string]*node{}}, map[*node]int{}
	items := image.With(nil).Items
	for i := range items {
		n := &node{Item: &items[i], details: decode[details](items[i].Engine)}
		for _, key := range n.Needs {
			if need := g.byKey[key]; need != nil {
				n.needs, need.dependents, n.Phase = append(n.needs, need), append(need.dependents, n), max(n.Phase, need.Phase)
			}
		}
		// One materialized view may read another, so they are filled in the order of their definitions.
		if position[n] = i; n.Kind == kindRefresh {
			position[n] = position[g.byKey[n.Parent]]
		}
		g.nodes, g.byKey[n.Key] = append(g.nodes, n), n
	}
	slices.SortStableFunc(g.nodes, func(a, b *node) int {
		return cmp.Or(cmp.Compare(a.Phase, b.Phase), cmp.Compare(position[a], position[b]))
	})
	return g
}

func (g graph) item(key string) *dbimage.Item {
	if n := g.byKey[key]; n != nil {
		return n.Item
	}
	return nil
}

// plan is what takes a database from one image to another. It needs no connection.
type plan struct {
	now, target graph
	// replaced has the keys of the items that are removed if they are in now, and made if they are in target.
	replaced map[string]bool
	// reowned has the keys of those that only get another owner.
	reowned map[string]bool
}

// planOf plans for a connection of the role.
func planOf(now, target *dbimage.Image, role string) plan {
	p := plan{graphOf(now), graphOf(target), map[string]bool{}, map[string]bool{}}
	for _, n := range slices.Concat(p.now.nodes, p.target.nodes) {
		was, will := p.now.byKey[n.Key], p.target.byKey[n.Key]
		switch {
		case p.now.item(n.Key).Same(p.target.item(n.Key)):
		case n.Kind.is(kindDatabase, kindSchema) && differInOwnerAlone(was, will):
			p.reowned[n.Key] = true
			p.replaceDependents(n, kindACL)
		default:
			p.replace(n.Key)
		}
	}
	// A new object would get the role's default privileges, and must have only its own.
	if slices.ContainsFunc(p.made(), func(n *node) bool { return n.SetOwner != "" || n.Kind == kindSequence }) {
		for _, n := range p.now.nodes {
			if n.Kind == kindDefaultACL && n.Owner == role {
				p.replace(n.Key)
			}
		}
	}
	return p
}

func differInOwnerAlone(a, b *node) bool {
	return a != nil && b != nil && strings.TrimSuffix(a.Definition.SQL, a.SetOwner) == strings.TrimSuffix(b.Definition.SQL, b.SetOwner)
}

// replace adds an item to the plan, with all that has to make way for it.
func (p plan) replace(key string) {
	if p.replaced[key] {
		return
	}
	p.replaced[key] = true
	for _, n := range []*node{p.now.byKey[key], p.target.byKey[key]} {
		if n == nil {
			continue
		}
		for _, dependent := range n.dependents {
			p.replace(dependent.Key)
		}
		switch n.Kind {
		case kindRows:
			p.clearTheWay(n)
		case kindIndexAttach: // An index can be neither detached nor dropped without its parent.
			for _, need := range n.needs {
				if need.Kind.is(kindIndex, kindConstraint) {
					p.replace(need.Key)
				}
			}
		case kindExtension:
			p.replaceLoosePrivileges()
		}
	}
	if n := p.now.byKey[key]; n != nil && n.Definition != nil && n.Drop == "" && n.Parent != "" && !p.goesWithAnother(n) {
		p.replace(n.Parent)
	}
}

// goesWithAnother reports whether an index or a trigger of a partition is dropped with the one of the partitioned table.
func (p plan) goesWithAnother(n *node) bool {
	if n.Kind == kindTrigger {
		return slices.ContainsFunc(n.needs, func(need *node) bool { return need.Kind == kindTrigger && p.replaced[need.Key] })
	}
	return slices.ContainsFunc(n.dependents, func(d *node) bool { return d.Kind == kindIndexAttach && d.Parent == n.Key })
}

func (p plan) replaceDependents(n *node, kinds ...kind) {
	for _, dependent := range n.dependents {
		if dependent.Kind.is(kinds...) {
			p.replace(dependent.Key)
		}
	}
}

// replaceLoosePrivileges has the privileges on extensions' objects, for which pg_dump names no dependency.
func (p plan) replaceLoosePrivileges() {
	for _, n := range p.target.nodes {
		if n.Kind == kindACL && n.Parent == "" {
			p.replace(n.Key)
		}
	}
}

// clearTheWay takes off, for the time of a load, the triggers that would fire and the constraints that would not let it pass.
// A foreign key is checked against all the rows when it is added again.
func (p plan) clearTheWay(rows *node) {
	var free func(table *node)
	free = func(table *node) {
		p.replaceDependents(table, kindForeignKey, kindTrigger, kindCheck)
		for _, need := range table.needs {
			if need.Kind.is(kindTable, kindDomain) {
				free(need)
			}
		}
	}
	for _, table := range rows.needs {
		if free(table); rows.Rows.Count < bigTable || rows != p.target.byKey[rows.Key] {
			continue
		}
		for _, index := range table.dependents {
			if index.Kind.is(kindIndex, kindConstraint) && !slices.ContainsFunc(index.dependents, func(d *node) bool { return !d.Kind.is(kindForeignKey, kindComment) }) {
				p.replace(index.Key)
			}
		}
	}
}

// removed returns the items of now that go, each before what it needs.
func (p plan) removed() []*node {
	nodes := slices.DeleteFunc(slices.Clone(p.now.nodes), func(n *node) bool { return !p.replaced[n.Key] })
	slices.Reverse(nodes)
	return nodes
}

// made returns the items of target that are made or get another owner, each after what it needs.
func (p plan) made() []*node {
	return slices.DeleteFunc(slices.Clone(p.target.nodes), func(n *node) bool { return !p.replaced[n.Key] && !p.reowned[n.Key] })
}

// removal returns the statements that remove an item, or "" if something else does that.
func (p plan) removal(n *node) string {
	switch {
	case n.Kind == kindRows && !p.replaced[n.Needs[0]] && !n.isOfExtension():
		return "TRUNCATE ONLY " + n.Relation
	case n.Kind.is(kindComment, kindLabel, kindACL, kindRefresh) && p.replaced[n.Parent], p.goesWithAnother(n):
		return ""
	}
	return n.Drop
}

func (n *node) isOfExtension() bool { return len(n.needs) > 0 && n.needs[0].Kind == kindExtension }

// locks returns the existing tables that the plan changes, in an order that is always the same.
func (p plan) locks() (tables []*node) {
	touched := map[string]bool{}
	for _, n := range slices.Concat(p.removed(), p.made()) {
		touched[n.Table] = true
		for _, need := range n.needs {
			if n.Kind.is(kindForeignKey, kindTableAttach) {
				touched[need.Table] = true
			}
		}
	}
	for _, n := range p.now.nodes {
		if touched[n.Table] && (n.Kind == kindTable || n.Kind == kindRows && n.isOfExtension()) {
			tables = append(tables, n)
		}
	}
	slices.SortFunc(tables, func(a, b *node) int { return cmp.Compare(a.Key, b.Key) })
	return tables
}
