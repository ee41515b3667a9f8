package postgres

import (
	"context"
	"crypto/sha256"
	"errors"
	"log/slog"
	"regexp"

	"clawrun/internal/format/dbimage"
)

// aliases has, by key, the definitions that the server words differently since they were restored.
// Either wording stands for the same object, so an image keeps the one that history has.
type aliases map[string]alias

type alias struct {
	Reworded [sha256.Size]byte `cbor:"1,keyasint"`
	Original string            `cbor:"2,keyasint"`
}

func (a aliases) learn(key, reworded, original string) {
	if delete(a, key); reworded != original {
		a[key] = alias{sha256.Sum256([]byte(reworded)), original}
	}
}

// apply gives new items their original wording, and returns the aliases of the items that still exist.
func (a aliases) apply(items []dbimage.Item) aliases {
	kept := aliases{}
	for i, item := range items {
		if known, found := a[item.Key]; found && item.Definition != nil {
			if kept[item.Key] = known; sha256.Sum256([]byte(item.Definition.SQL)) == known.Reworded {
				items[i].Definition = &dbimage.Definition{SQL: known.Original}
			}
		}
	}
	return kept
}

// expression matches the signs that a definition has an expression in it, or columns from elsewhere.
var expression = regexp.MustCompile(`\b(CHECK|DEFAULT|GENERATED|INHERITS|PARTITION|OF|WHEN|WHERE|EXCLUDE)\b|\(\(|::`)

// mayBeReworded reports whether the server may word a definition differently once it has read it, as it does some expressions.
func (n *node) mayBeReworded() bool {
	if n.Kind.is(kindTable, kindForeignKey, kindTrigger, kindIndex, kindConstraint) {
		return expression.MatchString(n.Definition.SQL)
	}
	return !n.Kind.is(kindRows, kindPosition, kindRefresh, kindComment)
}

// learnWording finds how the server words the definitions that it was just given. Without that they would look changed, which is safe but wrong.
func (r *restore) learnWording(ctx context.Context, c *conn) {
	if err := r.compareWording(ctx, c); err != nil {
		r.complete = false
		slog.Warn("could not read a database's schema after restoring it", "database", r.url.Name, "error", err)
	}
	_ = c.exec(ctx, "ROLLBACK") // It has only read.
}

func (r *restore) compareWording(ctx context.Context, c *conn) error {
	if err := c.exec(ctx, beginReading); err != nil {
		return err
	} else if catalogs, err := c.fingerprint(ctx); err != nil {
		return err
	} else if catalogs.Own != r.state.Catalogs.Own {
		return errors.New("another connection has changed it already")
	}
	dump, err := r.prepareDump(ctx, c)
	if err != nil {
		return err
	}
	items, err := dump.definitions(ctx)
	wanted := r.target.ByKey()
	for _, item := range items {
		if original := wanted[item.Key]; original != nil && r.plan.replaced[item.Key] {
			r.state.Aliases.learn(item.Key, item.Definition.SQL, original.Definition.SQL)
		}
	}
	return err
}
