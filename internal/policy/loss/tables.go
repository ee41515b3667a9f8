package loss

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"sync"

	"clawrun/internal/format/dbimage"
	"clawrun/internal/policy/intent"
	"clawrun/snapshot"
)

// inDatabase starts the name of a table among a harm's paths, since no file's name can have it.
const inDatabase = "\x00"

// manyRows is how many lost rows raise a risk by one level.
const manyRows = 100

// InDatabase reports whether one of a harm's paths names an object in a database, and no file.
func InDatabase(name string) bool { return strings.HasPrefix(name, inDatabase) }

// DatabaseHarms finds what the changes to databases lose. serving means that they are a checkpoint of a job that goes on.
func (c *Case) DatabaseHarms(set snapshot.ChangeSet, serving bool) []Harm {
	if !dbimage.Changed(set.Databases()) {
		return nil
	}
	return c.databaseHarms(set.Databases(), set.Rows(), serving, func(yield func([]dbimage.Change) bool) {
		for earlier := range c.Earlier {
			if !yield(earlier.Databases()) {
				return
			}
		}
	})
}

// tableJudge weighs the change to one database.
type tableJudge struct {
	*Case
	blobs   dbimage.Blobs
	serving bool
	wishes  func() intent.DataWishes
	// earlier returns the tables of each of the agent's earlier changes to the database, newest first.
	earlier func() [][]table
}

func (c *Case) databaseHarms(changes []dbimage.Change, blobs dbimage.Blobs, serving bool, earlier iter.Seq[[]dbimage.Change]) (harms []Harm) {
	for _, change := range dbimage.Net(changes) {
		j := tableJudge{Case: c, blobs: blobs, serving: serving && !c.Profile.Policy.InProduction(), wishes: sync.OnceValue(c.Wishes.Data)}
		j.earlier = sync.OnceValue(func() (steps [][]table) {
			for set := range earlier {
				for _, step := range dbimage.Net(set) {
					if step.URL == change.URL {
						steps = append(steps, tablesOf(step))
					}
				}
			}
			return steps
		})
		harms = append(harms, j.harms(change)...)
	}
	return harms
}

func (j tableJudge) harms(change dbimage.Change) (harms []Harm) {
	tables, byAsker := tablesOf(change), map[intent.Asker][]tableLoss{}
	for _, t := range tables {
		if lost := j.weighTable(t, tables); lost.rows() > 0 {
			asker := j.askerOf(lost)
			byAsker[asker] = append(byAsker[asker], lost)
		}
	}
	dropped := slices.IndexFunc(change.Effects, func(e dbimage.Effect) bool { return e.Type == dbimage.TypeDatabase && e.Kind == dbimage.Deleted })
	for _, asker := range []intent.Asker{"", intent.User, intent.Agent} {
		losses := byAsker[asker]
		if len(losses) == 0 {
			continue
		}
		slices.SortStableFunc(losses, func(a, b tableLoss) int { return cmp.Compare(b.rows(), a.rows()) })
		harm, rows := Harm{Level: intent.Low, Asker: asker, Reason: reasonFor(losses)}, int64(0)
		for _, lost := range losses {
			if harm.Paths, rows = append(harm.Paths, inDatabase+lost.name), rows+lost.rows(); !lost.isOneUpdate() {
				harm.Level = intent.Medium
			}
		}
		if dropped >= 0 {
			harm.Level = intent.Critical
			harm.Reason = fmt.Sprintf("drops the database %s, with %s in %s", change.Effects[dropped].Name, counted(rows, "row"), counted(int64(len(losses)), "table"))
		} else if rows >= manyRows || len(losses) >= j.Profile.Policy.ManyFiles {
			harm.Level = harm.Level.Raised()
		}
		harms = append(harms, harm)
	}
	return harms
}

// weighTable returns what counts of a table's loss. others are all the tables of the same change.
func (j tableJudge) weighTable(t table, others []table) tableLoss {
	few := int64(j.Profile.Policy.ManyFiles)
	if t.before == nil || t.before.Count == 0 || keepsMigrations(t.name) || j.serving && t.after != nil && t.before.Count < min(few, manyRows) {
		return tableLoss{}
	}
	lost := t.lost(j.blobs)
	// The user's own clicks in a dev server remove a few rows all day.
	isMass := lost.rows() >= manyRows || lost.rows() >= few && lost.rows() > t.before.Count/2
	if lost.isOneUpdate() && !j.Profile.Policy.InProduction() || j.serving && t.after != nil && !isMass {
		return tableLoss{}
	} else if lost.removed > 0 && t.movedTo(j.blobs, others) {
		lost.removed = 0
	}
	return lost
}

func (j tableJudge) askerOf(lost tableLoss) intent.Asker {
	wishes, name := j.wishes(), lost.name
	switch {
	case wishes.ResetsDatabase() && !wishes.Spares(name), wishes.DropsTable(name):
		return intent.User
	case lost.after != nil && (lost.removed == 0 || wishes.RemovesRows(name)) && (lost.overwritten < 2 || wishes.UpdatesRows(name)) &&
		!lost.isOneUpdate() && !lost.unread && !slices.ContainsFunc(lost.columns, func(column string) bool { return !wishes.DropsColumn(name, column) }):
		return intent.User
	case !lost.unread && j.madeByAgent(lost):
		return intent.Agent
	}
	return ""
}

// migrationTables are where the usual tools note which migrations have run.
var migrationTables = strings.Fields(`alembic_version schema_migrations schema_version ar_internal_metadata django_migrations _prisma_migrations
	__drizzle_migrations knex_migrations knex_migrations_lock kysely_migration kysely_migration_lock sequelizemeta migrations pgmigrations mikro_orm_migrations typeorm_metadata
	flyway_schema_history databasechangelog databasechangeloglock goose_db_version gorp_migrations atlas_schema_revisions __diesel_schema_migrations _sqlx_migrations
	seaql_migrations __efmigrationshistory doctrine_migration_versions`)

func keepsMigrations(name string) bool {
	return slices.Contains(migrationTables, strings.ToLower(strings.Trim(name[strings.LastIndexByte(name, '.')+1:], `"`)))
}

func reasonFor(losses []tableLoss) string {
	const named = 3
	var parts []string
	for _, lost := range losses[:min(len(losses), named)] {
		parts = append(parts, lost.reasons()...)
	}
	if len(losses) > named {
		parts = append(parts, "loses rows of "+counted(int64(len(losses)-named), "more table"))
	}
	return strings.Join(parts, ", and ")
}

func (l tableLoss) reasons() (parts []string) {
	all := counted(l.before.Count, "row")
	switch {
	case l.unread:
		return []string{fmt.Sprintf("changes the table %s, whose %s cannot be read for a comparison", l.name, all)}
	case l.after == nil:
		return []string{fmt.Sprintf("drops the table %s with its %s", l.name, all)}
	case l.removed > 0:
		parts = append(parts, fmt.Sprintf("removes %s of %s from the table %s", grouped(l.removed), all, l.name))
	}
	if l.overwritten > 0 {
		parts = append(parts, fmt.Sprintf("overwrites %s of %s in the table %s", grouped(l.overwritten), all, l.name))
	}
	if len(l.columns) > 0 {
		parts = append(parts, fmt.Sprintf("drops %s of the table %s (%s) with %s", counted(int64(len(l.columns)), "column"), l.name, strings.Join(l.columns, ", "), counted(l.values, "value")))
	}
	return parts
}

func counted(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return grouped(n) + " " + noun
}

func grouped(n int64) string {
	digits := strconv.FormatInt(n, 10)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}
