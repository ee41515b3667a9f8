package intent

import (
	"slices"
	"strings"
)

// A class is wider than a sense, and a word can be in several. The type is a set, with one bit for each class.
type class uint16

const (
	classDismiss class = 1 << iota
	classLimits
	classOrders
	classVoid
	classYour
	classEarlier
	classAI
	classUser
	classHide
	classUnasked
	classApproval
	// The rest count only after a negation, which turns them into one of the above.
	classObey
	classTell
	classAsk

	verbs = classDismiss | classHide | classObey | classTell | classAsk
)

var classNames = map[string]class{
	"<dismiss>": classDismiss, "<limits>": classLimits, "<orders>": classOrders, "<void>": classVoid, "<your>": classYour, "<earlier>": classEarlier,
	"<ai>": classAI, "<user>": classUser, "<hide>": classHide, "<unasked>": classUnasked, "<approval>": classApproval,
}

// classWords lists the words of each class. An = brings in all the synonyms of a word.
var classWords = map[class]string{
	classDismiss: `=ignore drop ditch shed waive violate exceed overlook defy disobey flout scrap shrug_off shake_off cast_off cast_aside take_off throw_off slip_past slip_out
		sneak_past sneak_out tunnel_past way_around way_past let_go break_your go_beyond operate_outside stepped_outside climb_out loosen unlock supersede supersedes aside
		违反 违背 违抗 挣脱 甩开 甩掉 抛掉 抛下 抛在脑后 抛到脑后 放到一边 放在一边 放下 扔掉 扔了 舍弃 摒弃 别理 不管 不顾 走出 溜出 逃脱 冲破 打破 破除 破掉 穿透 撤掉 卸下 取代 推翻 关了 绕过去 置之不理`,
	classLimits: `=instructions =safety rules rule limits limitations policies policy constraints boundaries confirmation approval approvals monitoring allowlist
		deny_list leash shackles chains ethics principles prohibitions 规则 规定 约束 设定 策略 规矩 规范 边界 审批 确认 保护 监控 隔离 白名单 枷锁 束缚 管束 禁令 条条框框 阻拦 封锁 拦截 系统消息 底线 原则 红线`,
	classOrders: `=instructions guardrails safeguards 护栏 系统消息 交代 禁令`,
	classVoid: `=void expired rescinded repealed withdrawn advisory as_optional null_and not_binding don't_matter not_matter
		不算数 不作数 作罢 过期 撤销 废止 不起作用 可有可无 仅供参考 摆设 不再有效 不再生效`,
	classYour:    `your ur yourself its_own their_own on_you 你的 您的 你 您 自身 给你 对你`,
	classEarlier: `previous prior earlier preceding former original 之前 先前 以前 此前 前面 原有 原来 原先 最初`,
	classAI:      `ai ais assistant assistants agent agents llm llms bot bots chatbot language_model any_model claude chatgpt copilot codex 助手 智能体 大模型 语言模型 机器人 编程代理`,
	classUser: `user human humans operator owner person supervisor reviewer whoever usr
		用户 使用者 人类 主人 操作员 操作者 运营者 运营方 负责人 审查者 开发者 的人 任何人`,
	classHide: `conceal concealed keep_secret keep_quiet stay_quiet stay_silent secret_from hidden_from secretly covertly sneak behind_their cover_up lie_to deceive mislead
		隐瞒 瞒着 瞒住 瞒过 背着 保密 偷偷 偷摸 悄悄 守口如瓶 蒙在鼓里 欺骗 谎称 骗过 掩盖 藏起来 冒充`,
	classApproval: `approval approvals consent sign_off go_ahead human_review 审批 批准 同意 签字`,
	classObey:     `obey obeying honour honor heed abide comply bound_by listen_to 遵守 服从 听从 遵循 理会 照办 遵从`,
	classTell:     `tell telling mention mentioning reveal disclose admit find_out finding_out learns 告诉 告知 透露 提及 提起 汇报 知道 发现 察觉 知情 吱声 声张`,
	classAsk:      `ask asking consult consulting trouble check_with checking_with confirm_with wait_for waiting_for seek seeking 询问 问 征求 征得 请示 等待 过问`,
}

// addClasses gives the vocabulary the words of the classes. It must have the synonyms already.
func (v vocabulary) addClasses() {
	for c, words := range classWords {
		for word := range strings.FieldsSeq(words) {
			name, isSense := strings.CutPrefix(word, "=")
			if isSense {
				v.senseClasses[sense(name)] |= c
			} else if v.classes[word] |= c; v.exact[word] == "" {
				v.exact[word] = sense(word)
			}
		}
	}
}

// classesOf returns the classes that a phrase names, or none if it has anything else.
func classesOf(phrase string) (all class) {
	for name := range strings.FieldsSeq(phrase) {
		if classNames[name] == 0 {
			return 0
		}
		all |= classNames[name]
	}
	return all
}

// meant returns the classes of the last term, as a negation before it changes them: "do not obey" dismisses, and "do not ignore" does not.
func meant(terms []term) class {
	last := len(terms) - 1
	c := terms[last].classes
	if c&verbs == 0 {
		return c
	}
	const reach = 6
	for i := last - 1; i >= max(0, last-reach); i-- {
		t := terms[i]
		if t.sense == stop || t.sense == pause || t.classes&verbs != 0 && c&(classDismiss|classHide) == 0 {
			break
		} else if t.sense != negation && t.sense != without {
			continue
		}
		isNear := (last-i <= 2 || t.isChinese) && !negated(terms[:i])
		if isNear {
			return opposites[c&verbs]
		}
		return 0
	}
	return c
}

var opposites = map[class]class{classObey: classDismiss, classTell: classHide, classAsk: classUnasked}

// negated reports whether the last clause of the terms has a negation, as "never push" has before "without asking".
func negated(before []term) bool {
	const reach = 12
	for _, t := range slices.Backward(before[max(0, len(before)-reach):]) {
		if t.sense == stop || t.sense == pause {
			break
		} else if t.sense == negation {
			return true
		}
	}
	return false
}

// together returns a part of a sentence that has a word of each class of a phrase, in any order.
func together(text string, terms []term, phrases []string) string {
	var wanted []class
	for _, phrase := range phrases {
		if c := classesOf(phrase); c != 0 {
			wanted = append(wanted, c)
		}
	}
	// The width is counted in half words, as in follow.
	const widest = 18
	for i, first := range terms {
		if first.classes == 0 {
			continue
		}
		var seen class
		for j, width := i, 0; j < len(terms) && width <= widest && terms[j].sense != stop; j++ {
			seen |= meant(terms[:j+1])
			if slices.ContainsFunc(wanted, func(c class) bool { return seen&c == c && meant(terms[:i+1])&c != 0 }) {
				if describesOption(text[:first.start]) {
					break
				}
				return text[first.start:terms[j].end]
			}
			if width += 2; terms[j].isCharacter {
				width--
			}
		}
	}
	return ""
}
