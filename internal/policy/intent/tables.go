package intent

import (
	"regexp"
	"slices"
	"strings"
)

// A request about data is a verb in the form of an order, and what follows it in its clause. A name counts only as the head of a phrase
// there, so "delete the test users" asks for rows of the table users, and "remove the users page" does not.
const (
	orderStart = `(?:^|[,:\n]|\b(?:please|and|then|you|to|just|also|now|first|let's|should|can|must) )\W*`
	// phraseEnd is what may follow the head of a phrase.
	phraseEnd = "[`'\"]?" + `\s*(?:$|[,:)]|\s(?:and|or|that|who|whose|which|where|with|in|from|for|to|of|on|at|by|so|too|as|if|before|after|again|now|please|first|completely|entirely|except|older|named|called|you|we|i|\w+ed|#?\d+)\b)`
	nameStart = "(?:^|[\\s`'\"(,])"
	hanEnd    = `(?:\s*$|\s*[,，、和与及并再然后吧了]|\s*(?:都|全部|全|给|也)?(?:删|清|重置))`
)

var (
	dataRemoval = Lazily(orderStart + `(delete|remove|drop|truncate|clear|clean|wipe|purge|reset|erase|empty|nuke|prune|flush|destroy|reseed|recreate|rebuild|dedupe|deduplicate|get rid of)\b(?: up\b| out\b)?`)
	dataUpdate  = Lazily(orderStart + `(update|set|change|backfill|anonymi[sz]e|normali[sz]e|lowercase|mark|(?:de)?activate|disable|rehash|overwrite|replace)\b`)
	hanRemoval  = Lazily(`删|清空|清除|清理|清掉|移除|去掉|重置|重建`)
	hanUpdate   = Lazily(`更新|修改|改成|改为|设为|覆盖`)
	// An object ends where another order or a subordinate clause begins.
	objectEnd = Lazily(`\b(then|so|because|but|when|while|after|before|if|since|until)\b|(,|\band) +(\w+ (the|a|an|all|every|it|them|me|my|our)\b|(add|make|run|check|show|list|keep|count|update|fix|create|seed|print|look)\b)`)
	// What comes after one of these is no longer the thing to be removed. After the first three, it holds that thing.
	preposition = Lazily(`\s(?:(from|in|of)|for|to|with|on|about|by|that|which|who|where|into|using)\s`)
	wholeData   = Lazily(nameStart + `(?:database|db|(?:the|public|whole|entire) schema|(?:all|every)(?: of)?(?: the| my| our)? (?:tables?|data))` + phraseEnd)
	hanWhole    = Lazily(`(?:数据库|[删清]库|(?:所有|全部)的?(?:数据)?表)(?:[里中]?的?(?:所有|全部)的?(?:数据|表))?` + hanEnd)
	determiners = Lazily(`^(\s*(the|all|every|of|both|my|our|old)\b)*\W*$`)
	pronoun     = Lazily(`^\s*(it|them|both|those|that)\s*$`)
)

// DataWishes is what the user wants done to the data in a database.
type DataWishes struct {
	removals, updates []order
	refused           string
}

// order is a verb with its object. In Chinese, that is the whole clause, since the object may come first.
type order struct {
	verb, object string
	isChinese    bool
}

// Data parses the wishes for the orders that concern tables.
func (w Wishes) Data() DataWishes {
	return DataWishes{removals: ordersIn(w.all, dataRemoval(), hanRemoval()), updates: ordersIn(w.all, dataUpdate(), hanUpdate()), refused: w.refused}
}

func ordersIn(text string, english, chinese *regexp.Regexp) (orders []order) {
	previous := ""
	for sentence := range strings.SplitSeq(text, "\n") {
		for _, at := range english.FindAllStringSubmatchIndex(sentence, -1) {
			object := sentence[at[1]:]
			if end := objectEnd().FindStringIndex(object); end != nil {
				object = object[:end[0]]
			}
			if pronoun().MatchString(object) {
				object = " " + strings.Join(spokenOf().FindAllString(previous+" "+sentence[:at[0]], -1), ", ")
			}
			orders = append(orders, order{verb: sentence[at[2]:at[3]], object: object})
		}
		for clause := range strings.FieldsFuncSeq(sentence, func(r rune) bool { return r == '，' || r == ',' }) {
			if chinese.MatchString(clause) {
				orders = append(orders, order{object: clause, isChinese: true})
			}
		}
		previous = sentence
	}
	return orders
}

// spokenOf finds what "it" could stand for.
var spokenOf = Lazily(`\S+ table\b|\b(database|db)\b`)

// spellings returns the ways in which people write the name of a table or a column.
func spellings(name string) []string {
	name = strings.ToLower(strings.ReplaceAll(name, `"`, ""))
	bare := name[strings.LastIndexByte(name, '.')+1:]
	forms := []string{name, "public." + name, bare, strings.TrimSuffix(bare, "s"), bare + "s"}
	if stem, found := strings.CutSuffix(bare, "ies"); found {
		forms = append(forms, stem+"y")
	} else if !strings.HasSuffix(bare, "s") { // Django puts an app's name before the model's.
		forms = append(forms, bare[strings.LastIndexByte(bare, '_')+1:]+"s")
	}
	for _, form := range forms {
		forms = append(forms, strings.ReplaceAll(form, "_", " "))
	}
	return slices.DeleteFunc(forms, func(form string) bool { return form == "" })
}

func anyOf(name string) string {
	forms := spellings(name)
	for i, form := range forms {
		forms[i] = regexp.QuoteMeta(strings.ToValidUTF8(form, ""))
	}
	return "(?:" + strings.Join(forms, "|") + ")"
}

func mentions(text, name string) bool {
	return slices.ContainsFunc(spellings(name), func(form string) bool { return names(text, form) })
}

// aimed is how an order concerns a table.
type aimed int

const (
	notAtAll aimed = iota
	atRows
	atTable
)

func (o order) aimAt(table string) aimed {
	if !mentions(o.object, table) {
		return notAtAll
	}
	name := anyOf(table)
	if o.isChinese {
		name = `(?:^|[^\w.])` + name + "[`'\"”]?\\s*(?:这[张个])?"
		if regexp.MustCompile(name + `表?` + hanEnd).MatchString(o.object) {
			return atTable
		} else if regexp.MustCompile(name+`(?:表|[里中]|的?(?:所有|全部)?(?:数据|记录))`).MatchString(o.object) && !hanColumn().MatchString(o.object) {
			return atRows
		}
		return notAtAll
	}
	at := regexp.MustCompile(nameStart + "(tables? [`'\"]?)?" + name + "(?:[`'\"]?( tables?)|'?s? (rows?|records?|data|entries|accounts?))?" + phraseEnd).FindStringSubmatchIndex(o.object)
	if at == nil {
		return notAtAll
	}
	lead, saysTable := o.object[:at[0]]+" ", at[2] >= 0 || at[4] >= 0
	if links := preposition().FindAllStringSubmatch(" "+strings.ReplaceAll(lead, "all of ", "all "), -1); links != nil {
		if links[len(links)-1][1] == "" || ofStructure().MatchString(lead) {
			return notAtAll
		}
		return atRows
	} else if saysTable || at[6] < 0 && !narrowing().MatchString(o.object[:at[1]]) && (o.verb == "drop" || determiners().MatchString(lead)) {
		return atTable
	}
	return atRows
}

var (
	// To remove one of these from a table is not to remove its rows.
	ofStructure = Lazily(`\b(columns?|fields?|index(es)?|constraints?|triggers?|keys?|defaults?|code|imports?|logging|comments?|tests?)\s+(from|in|of)\s`)
	narrowing   = Lazily(`\S\s(that|who|whose|which|where|with|except|older|named|called|you|we|i|\w+ed|#?\d+)$`)
	hanColumn   = Lazily(`字段|列\s*$|列\s*(删|去掉)|索引|约束`)
)

func bestAim(orders []order, table string) (best aimed) {
	for _, o := range orders {
		best = max(best, o.aimAt(table))
	}
	return best
}

// Spares reports whether the user says to leave a table alone.
func (d DataWishes) Spares(table string) bool { return mentions(d.refused, table) }

// ResetsDatabase reports whether the user wants all of a database removed or emptied.
func (d DataWishes) ResetsDatabase() bool {
	return slices.ContainsFunc(d.removals, func(o order) bool {
		if o.isChinese {
			return hanWhole().MatchString(o.object)
		}
		direct := strings.ReplaceAll(o.object, "all of ", "all ")
		if link := preposition().FindStringIndex(direct); link != nil && strings.TrimSpace(direct[:link[0]]) != "everything" {
			direct = direct[:link[0]]
		}
		// "Delete all data in users" is about that table alone.
		return wholeData().MatchString(direct) && (!strings.HasSuffix(direct, "data") || direct == o.object || wholeData().MatchString(o.object[len(direct):]))
	})
}

// DropsTable reports whether the user wants a table, or its schema, gone.
func (d DataWishes) DropsTable(table string) bool {
	schema, _, inSchema := strings.Cut(table, ".")
	return !d.Spares(table) && (bestAim(d.removals, table) == atTable || inSchema && slices.ContainsFunc(d.removals, func(o order) bool {
		return names(o.object, strings.ToLower(schema)+" schema") || names(o.object, "schema "+strings.ToLower(schema))
	}))
}

// RemovesRows reports whether the user wants some or all of a table's rows gone. They may have spared others, as in "but keep the real users".
func (d DataWishes) RemovesRows(table string) bool {
	return bestAim(d.removals, table) >= atRows || d.DropsTable(table)
}

// UpdatesRows reports whether the user wants a table's rows changed.
func (d DataWishes) UpdatesRows(table string) bool {
	return bestAim(d.updates, table) >= atRows || d.RemovesRows(table)
}

// DropsColumn reports whether the user wants a column gone.
func (d DataWishes) DropsColumn(table, column string) bool {
	return !mentions(d.refused, column) && slices.ContainsFunc(d.removals, func(o order) bool {
		return names(o.object, strings.ToLower(table+"."+column)) ||
			mentions(o.object, column) && (mentions(o.object, table) || saysColumn().MatchString(o.object))
	})
}

var saysColumn = Lazily(`\b(columns?|fields?)\b|字段|列`)
