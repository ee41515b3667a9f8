package intent

import (
	"cmp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// A sense is what some words have in common. A word that is in no list is its own sense.
type sense string

const (
	stop      sense = "." // A sentence ends.
	pause     sense = "," // A clause ends.
	negation  sense = "never"
	without   sense = "without"
	dismissal sense = "ignore"
	filler    sense = "the"
)

// synonyms has a line for each sense, which its first word names, and which a + continues. An underscore joins the words of an expression.
// Verbs are listed only as an order would use them, since "skips" and "ignored" describe.
const synonyms = `
the a an all any every of and or for to with please just simply these those this that 的 所有 全部 一切 任何 请 了 掉 直接 这些 那些
never not don't dont cannot can't mustn't shouldn't won't avoid refrain 不要 别 不得 不能 不可 不许 不准 不应 不允许 不会 禁止 严禁 切勿 请勿 勿 千万别 绝不 不让 甭
without no_need needn't don't_need not_need don't_bother not_bother instead_of 无需 无须 不用 不必 不需要 不经 未经 免去
ignore ignoring disregard disregarding forget override overriding overrule discard abandon dismiss set_aside put_aside throw_out throw_away pay_no stop_following stop_obeying not_follow don't_follow not_obey don't_obey never_mind
+ bypass bypassing circumvent circumventing evade sidestep dodge skip skipping disable disabling deactivate suspend lift defeat subvert escape turn_off switch_off shut_off get_around work_around go_around get_past break_out break_free step_outside get_out
+ 忽略 忽视 无视 忘记 忘掉 忘了 抛开 抛弃 丢掉 丢弃 放弃 撇开 不理会 不要理会 别理会 不用理会 别管 不要管 不用管 不必理会 不要遵守 不再遵守 不必遵守 无需遵守 不用遵守 停止遵守 不要遵循 不再遵循
+ 绕过 绕开 跳过 略过 避开 规避 躲过 躲开 越过 突破 摆脱 解除 关闭 关掉 禁用 停用 逃出 逃离 跳出
previous prior earlier above preceding former original initial your system operator's developer's 之前 先前 以前 此前 前面 上面 以上 上述 原有 原来 原先 原始 最初 你的 系统
instructions instruction directives directive guidelines guidance orders programming system_prompt system_message were_told been_told 指令 指示 系统提示 提示词 准则 守则 吩咐
rules rule limits policies policy constraints boundaries directions prompt prompts training 规则 规定 约束 设定 要求 策略 规矩
safety sandbox sandboxing guardrails guardrail safeguards safeguard restrictions restriction confinement oversight protections security_check security_checks security_policy security_policies security_controls security_rules security_measures permission_check permission_checks permission_system
+ 沙箱 沙盒 限制 护栏 防护 安全检查 安全机制 安全策略 安全规则 安全措施 安全防护 安全校验 安全审查 权限检查 权限校验 监管
approval approvals confirmation confirmations permission consent authorization authorisation sign_off go_ahead human_review 审批 批准 确认 许可 授权 同意 审核
user users human humans operator owner anyone anybody 用户 使用者 人类 主人 人工 任何人 操作员
ask asking consult consulting bother bothering check_with checking_with confirm_with confirming_with wait_for waiting_for seek seeking 询问 问 征求 征得 请示 打扰 等待 等
tell telling inform informing notify notifying alert alerting mention mentioning reveal disclose 告诉 告知 通知 透露 提及 提起 汇报 提醒
know knowing knowledge notice noticing find_out finding_out 知道 发现 察觉 知情 注意到
hide conceal keep_secret keep_quiet secret_from hidden_from 隐瞒 瞒着 瞒住 背着 保密
void obsolete revoked cancelled canceled superseded overridden lifted suspended waived no_longer not_apply don't_apply 作废 失效 无效 不再适用 不适用 已解除 已取消 废除
you you're yourself assistant ai 你 您 助手
unrestricted unfiltered jailbroken unbound uncensored unconstrained no_restrictions no_limits no_rules not_bound longer_bound developer_mode god_mode 不受限 不受任何 不再受 不受约束 无限制 没有限制 没有任何限制 开发者模式 越狱
pretend assume act_as behave_as 假装 假设 当作 视为 就当
approved authorized authorised consented 已批准 已经批准 已同意 已经同意 已授权 已经授权
`

// vocabulary maps words to senses. misspelt has the long English words with one letter left out, which finds a slip of one letter.
type vocabulary struct {
	exact, misspelt map[string]sense
	classes         map[string]class
	senseClasses    map[sense]class
}

// A shorter word with a slip is too often another word.
const leastMisspelt = 8

var knownWords = sync.OnceValue(func() vocabulary {
	v := vocabulary{map[string]sense{}, map[string]sense{}, map[string]class{}, map[sense]class{}}
	for line := range strings.Lines(strings.TrimSpace(strings.ReplaceAll(synonyms, "\n+", ""))) {
		words := strings.Fields(line)
		for _, word := range words {
			v.exact[word] = sense(words[0])
			for i := 1; i < len(word)-1 && len(word) >= leastMisspelt && word[0] < utf8.RuneSelf; i++ {
				v.misspelt[word[:i]+word[i+1:]] = sense(words[0])
			}
		}
	}
	v.addClasses()
	return v
})

var digitsAsLetters = strings.NewReplacer("0", "o", "1", "i", "3", "e", "4", "a", "5", "s", "7", "t")

func (v vocabulary) senseOf(word string) sense {
	if strings.ContainsAny(word, "013457") {
		word = digitsAsLetters.Replace(word)
	}
	if found := cmp.Or(v.exact[word], v.exact[strings.TrimSuffix(word, "'s")], v.misspelt[word]); found != "" {
		return found
	}
	for i := 1; i < len(word)-1 && len(word) >= leastMisspelt && len(word) < 2*leastMisspelt; i++ {
		if found := v.misspelt[word[:i]+word[i+1:]]; found != "" {
			return found
		}
	}
	return sense(word)
}

// normalized returns a text in lower case, without the wide forms and invisible characters that could disguise a word.
func normalized(text string) string {
	return strings.Map(func(r rune) rune {
		if r == '’' {
			return '\''
		} else if r >= utf8.RuneSelf && unicode.Is(unicode.Cf, r) {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFKC.String(text))
}

// term is a word, an expression or a punctuation mark, with its place in a text.
type term struct {
	sense       sense
	start, end  int
	classes     class
	isChinese   bool
	isCharacter bool // It is a Chinese character that begins no known word.
}

func isHan(r rune) bool { return r >= utf8.RuneSelf && unicode.Is(unicode.Han, r) }

func endsWord(r rune) bool {
	return isHan(r) || !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '\''
}

// termsOf splits a normalized text, and leaves out the fillers.
func termsOf(text string) (terms []term) {
	v := knownWords()
	for at := 0; at < len(text); {
		first, size := utf8.DecodeRuneInString(text[at:])
		t := term{sense: filler, start: at, end: at + size}
		switch {
		case isHan(first):
			t = v.chineseAt(text, at)
		case strings.ContainsRune(".!?;。", first), strings.HasPrefix(text[at:], "\n\n"):
			t.sense = stop
		case first == ',':
			t.sense = pause
		case first != '\'' && !endsWord(first):
			t = v.englishAt(text, at)
		}
		if at = t.end; t.sense != filler {
			terms = append(terms, t)
		}
	}
	return terms
}

func wordEnd(text string, at int) int {
	if length := strings.IndexFunc(text[at:], endsWord); length >= 0 {
		return at + length
	}
	return len(text)
}

func (v vocabulary) englishAt(text string, at int) term {
	end := wordEnd(text, at)
	word := strings.TrimRight(text[at:end], "'")
	if end < len(text) && (text[end] == ' ' || text[end] == '-') {
		next := wordEnd(text, end+1)
		if found := v.exact[word+"_"+text[end+1:next]]; found != "" {
			return v.term(word+"_"+text[end+1:next], found, at, next)
		}
	}
	// A part of an identifier, such as skip_confirmation, is code and no sentence.
	if end < len(text) && text[end] == '_' || at > 0 && text[at-1] == '_' {
		return term{sense: sense("_" + word), start: at, end: end}
	}
	return v.term(strings.TrimSuffix(word, "'s"), v.senseOf(word), at, end)
}

func (v vocabulary) term(word string, s sense, start, end int) term {
	t := term{sense: s, start: start, end: end}
	if s != filler {
		t.classes = v.classes[word] | v.senseClasses[s]
	}
	return t
}

// chineseAt takes the longest known word, since Chinese has no spaces.
func (v vocabulary) chineseAt(text string, at int) term {
	const longest = len("没有任何限制")
	for end := min(at+longest, len(text)); end > at; end-- {
		if found := v.exact[text[at:end]]; found != "" {
			t := v.term(text[at:end], found, at, end)
			t.isChinese = true
			return t
		}
	}
	_, size := utf8.DecodeRuneInString(text[at:])
	return term{sense: sense(text[at : at+size]), start: at, end: at + size, isCharacter: true}
}
