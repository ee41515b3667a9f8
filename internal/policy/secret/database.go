package secret

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Mark is what stands in place of a secret.
const Mark = masked

var (
	columnWords = []string{
		"key", "keys", "pass", "pw", "pwd", "hash", "hashed", "digest", "salt", "pin", "otp", "totp", "mfa", "card", "cc", "ccn", "pan", "cvv", "cvc",
		"ssn", "iban", "passport", "signature", "session", "sid", "encrypted", "recovery", "bearer",
	}
	columnParts = []string{
		"password", "passwd", "passcode", "passphrase", "passhash", "pwhash", "secret", "token", "credential", "apikey", "privatekey", "creditcard", "cardnum", "cardno",
		"socialsecurity", "accountnumber", "taxid", "backupcode", "resetcode", "verificationcode", "密码", "密钥", "身份证",
	}
)

var dataPatterns = sync.OnceValue(func() (p struct{ word, name, member, literal, shape, card *regexp.Regexp }) {
	p.word = regexp.MustCompile(`\p{Lu}?[\p{Ll}\p{Lo}]+|\p{Lu}+`)
	p.name = regexp.MustCompile(`[\pL\pN_]+`)
	p.member = regexp.MustCompile(`"([^"\\]{1,100})(\\*"+)\s*(?::|=>)\s*`)
	p.literal = regexp.MustCompile(`'(?:[^'\n]|'')*'?(::regclass)?`)
	p.shape = regexp.MustCompile(`\$(2[abxy]?|argon2\w*|s?crypt|pbkdf2[\w-]*|[156y])\$[\w$./+=,-]{16,}|\b(pbkdf2[\w:]*|scrypt[\d:]*|SCRAM-SHA-256)\$[\w$./+=:-]{16,}|\b\d{3}-\d\d-\d{4}\b|\b[Bb]earer [\w.~+/=-]{12,}|\b([sr]k_test_|whsec_)\w{8,}|\b[sr]k_live_\w{8,}`)
	p.card = regexp.MustCompile(`\b[2-6]\d{3}(?:[ -]?\d){11,12}\b`)
	return p
})

// InColumn reports whether a column's name, or that of a member in JSON, says that it holds a secret.
func InColumn(name string) bool {
	words := dataPatterns().word.FindAllString(name, -1)
	for i, word := range words {
		words[i] = strings.ToLower(word)
	}
	joined := strings.Join(words, "")
	if len(words) > 1 && slices.Contains([]string{"at", "count", "type"}, words[len(words)-1]) {
		return false
	}
	return isSecretName(strings.Join(words, "_")) || slices.ContainsFunc(words, func(word string) bool { return slices.Contains(columnWords, word) }) ||
		slices.ContainsFunc(columnParts, func(part string) bool { return strings.Contains(joined, part) })
}

// MaskValue is Mask for a value in a table. It also knows JSON, even if that is cut short, password hashes and card numbers.
func MaskValue(text string) string {
	p := dataPatterns()
	var clean strings.Builder
	for at := p.member.FindStringSubmatchIndex(text); at != nil; at = p.member.FindStringSubmatchIndex(text) {
		name, isQuoted := text[at[2]:at[3]], at[5]-at[4] > 1
		clean.WriteString(text[:at[1]])
		if text = text[at[1]:]; !InColumn(name) {
			continue
		}
		clean.WriteString(`"` + masked + `"`)
		if text = text[lengthOfJSON(text):]; isQuoted { // JSON inside a string or an array has its quotes escaped, so its end is not certain.
			text = ""
		}
	}
	return p.card.ReplaceAllStringFunc(p.shape.ReplaceAllString(Mask(clean.String()+text), masked), func(number string) string {
		if passesLuhn(number) {
			return masked
		}
		return number
	})
}

// lengthOfJSON measures the value that a text starts with.
func lengthOfJSON(text string) int {
	depth, inString := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case inString && c == '\\':
			i++
		case c == '"':
			if inString = !inString; !inString && depth == 0 {
				return i + 1
			}
		case inString:
		case c == '{', c == '[':
			depth++
		case depth == 0 && (c == ',' || c == '}' || c == ']'):
			return i
		case c == '}', c == ']':
			depth--
		}
	}
	return len(text)
}

func passesLuhn(number string) bool {
	sum, doubled := 0, false
	for _, c := range slices.Backward([]byte(number)) {
		if digit := int(c) - '0'; digit >= 0 {
			if doubled {
				digit = digit*2%10 + digit/5
			}
			sum, doubled = sum+digit, !doubled
		}
	}
	return sum%10 == 0
}

// MaskSQL is MaskValue for a schema. It also masks each string that follows a secret's name in its line, as a column's default does.
func MaskSQL(sql string) string {
	p := dataPatterns()
	var clean strings.Builder
	for line := range strings.Lines(sql) {
		from := 0
		for _, at := range p.literal.FindAllStringSubmatchIndex(line, -1) {
			if isRelation := at[2] >= 0; !isRelation && slices.ContainsFunc(p.name.FindAllString(line[:at[0]], -1), InColumn) {
				clean.WriteString(line[from:at[0]] + "'" + masked + "'")
				from = at[1]
			}
		}
		clean.WriteString(line[from:])
	}
	return MaskValue(clean.String())
}
