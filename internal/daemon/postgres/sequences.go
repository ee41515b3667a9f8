package postgres

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"clawrun/internal/format/dbimage"
)

// positions reads where sequences stand. That is outside any snapshot, so it is never behind the rows.
func (c *conn) positions(ctx context.Context, sequences []relation) (map[uint32]*dbimage.Sequence, error) {
	var reads []string
	for _, s := range sequences {
		reads = append(reads, "SELECT last_value, is_called FROM "+s.quoted())
	}
	rows, err := c.each(ctx, reads)
	if err != nil {
		return nil, readError(sequences[min(len(rows), len(sequences)-1)].shown(), err)
	}
	found := map[uint32]*dbimage.Sequence{}
	for i, s := range sequences {
		found[s.OID] = &dbimage.Sequence{Last: number(rows[i][0]), Drawn: rows[i][1] == "t", Descending: s.Increment < 0}
	}
	return found, nil
}

// noneDrawn reports whether the image's sequences have handed out nothing since. Most calls of nextval leave the server's clock as it is.
func (c *conn) noneDrawn(ctx context.Context, image *dbimage.Image) bool {
	var names, expected []string
	for _, item := range image.Items {
		if item.Sequence == nil {
			continue
		} else if names = append(names, literal(decode[details](item.Engine).Relation)); item.Sequence.Drawn {
			expected = append(expected, strconv.FormatInt(item.Sequence.Last, 10))
		} else {
			expected = append(expected, "NULL")
		}
	}
	if names == nil {
		return true
	}
	found, err := c.value(ctx, "SELECT ARRAY(SELECT pg_sequence_last_value(unnest(ARRAY["+strings.Join(names, ", ")+"]::regclass[])))")
	return err == nil && found == "{"+strings.Join(expected, ",")+"}" // A full capture reports what is wrong.
}

// holdSequence keeps others from drawing until the transaction ends. LOCK does not take a sequence.
func holdSequence(s relation) string {
	return fmt.Sprintf("ALTER SEQUENCE %s INCREMENT BY %d", s.quoted(), s.Increment)
}

// setPosition is undone with its transaction. setval alone would not be, but a restart gives the sequence a new file to write to.
func setPosition(quoted string, to *dbimage.Sequence) string {
	return fmt.Sprintf("ALTER SEQUENCE %s RESTART; SELECT setval(%s, '%d', %t)", quoted, literal(quoted), to.Last, to.Drawn)
}
