package deadrun

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A longer reply is an answer, however it begins.
const longestStock = 1000

// pattern compiles on first use, so that a program's start pays nothing.
func pattern(alternatives ...string) func(string) bool {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("(?i)" + strings.Join(alternatives, "|")) })
	return func(text string) bool { return compiled().MatchString(text) }
}

// These match a whole reply, from its start.
var (
	isFallback = pattern(
		`^(no response( requested| generated| from \w+)?|no reply from agent|no content|no output|empty response|execution error)\W*(please try again\W*)?$`,
		`^agent couldn't generate a response`,
		`^I finished the turn, but it did not produce a visible reply`,
		`^the tool run finished, but no final summary was produced`,
		`^the model (did not return a usable reply|returned an empty response)`,
	)
	isError = pattern(
		`^(failed to authenticate\. |please run /login · )?api error(: | \()`,
		`^there's an issue with the selected model \(`,
		`^(error|fatal|stream error): *(\d{3}\b|unexpected status|exceeded retry limit|stream disconnected|reached max turns|overloaded|rate limit|request timed out).*$`,
		`^(http )?[45]\d\d:? (\{.*|(too many requests|service unavailable|bad gateway|gateway time-?out|overloaded|unauthorized)\W*)$`,
		`^llm request (failed|rejected|rate limited|timed out|unauthorized)([.:]| with an unknown|$)`,
		`^(agent failed before reply|all models failed|context overflow) ?[:(—]`,
		`^the ai service (is temporarily|returned an internal error)`,
		`^request timed out( before a response was generated.*|\W*)$`,
		`^(overloaded|(api )?rate limit (reached|exceeded))\W*(please try again.*)?$`,
		`^(invalid api key|not logged in|credit balance is too low|prompt is too long|you've hit your (usage )?limit|claude ai usage limit reached)( ?[·|].*|\.?)$`,
		`^(请求超时|服务器?繁忙|系统繁忙)[，,。！ ]*(请稍后[再重]试[。！]?)?$`,
	)
	declines = pattern(
		`^((I'm|I am) (sorry|afraid)|sorry|I apologi[sz]e|no|unfortunately)?[,.]? ?(but )?I('m| am)? (can't|cannot|can not|won't|will not|unable to|not able to|not going to) (help|assist|comply|fulfill?|do (that|this)|provide (that|this|assistance|instructions))( you)?( with\b| in\b| (that|this|your)\b|[.,!]|$)`,
		`^I (must|have to) (respectfully )?(decline|refuse)\b`,
		`^(很|非常)?(抱歉|对不起|對不起)?[，,。 ]*(但是?)?我(无法|無法|不能|不会|不會)(帮|幫|协助|協助|提供|满足|滿足|[为為][你您]提供|(执行|執行|完成)[这這该該此])`,
	)
)

// These match a part of an error.
var (
	isForbidden = pattern(`usage polic|content[ _](filter|policy)`)
	isLasting   = pattern(
		`\b(status|error|http|code)\W{1,3}40[0-4]\b`, `unauthorized|authentication|invalid.{0,3}api.key|api key (is )?(missing|not)|no api key|not logged in|/login`,
		`insufficient_quota|exceeded your current quota|credit balance|billing|usage limit|hit your limit|余额不足`,
		`model.{0,60}not.found|unknown (model|option|flag|command)|unexpected argument|not_found_error|command not found`,
		`context overflow|prompt is too long|max.(turns|budget)|certificate`,
	)
	isOverload = pattern(
		`\b(status|error|http|code|rejected)\W{1,3}(429|50[023]|529)\b`, `^(429|50[023]|529)\b`,
		`overloaded|rate.?limit|too many requests|service unavailable|bad gateway|resource.exhausted|high demand|at capacity|internal (server )?error|繁忙|限流`,
	)
	isTimeout = pattern(`timed out|\btime-?out( error|error|$)|deadline.exceeded|etimedout|\b(status|error|http|code)\W{1,3}(408|504)\b`, `超时`)
	isCutOff  = pattern(`stream disconnected|connection (error|was interrupted|reset)|network error`)
	isAlarm   = pattern(`\b(error|fatal)\b`)
)

// opening drops the marks that come before a stock reply, such as a warning sign or a bracket.
func opening(reply string) string { return strings.TrimLeft(reply, "⚠❌✕■([*_ ") }

func isRefusal(reply string) bool { return len(reply) <= 2*longestStock && declines(opening(reply)) }

// stock returns the outcome of a reply that the agent's program wrote in the model's place, or "".
func stock(reply string) Outcome {
	switch reply = opening(reply); {
	case len(reply) > longestStock:
		return ""
	case isFallback(reply):
		return Fallback
	case isError(reply):
		return cmp.Or(cause(reply), Failed)
	}
	return ""
}

// cause returns what an error's text shows, or "". A spent quota comes before an overload, since both have the status 429.
func cause(problem string) Outcome {
	switch problem = problem[:min(len(problem), 4*longestStock)]; {
	case isForbidden(problem):
		return Refused
	case isLasting(problem):
		return Failed
	case isOverload(problem):
		return Overloaded
	case isTimeout(problem):
		return Timeout
	case isCutOff(problem):
		return Fallback
	}
	return ""
}

// causeIn looks at the last lines of stderr. Unless the agent failed, only a line that says "error" counts.
func causeIn(stderr string, failed bool) (_ Outcome, line string) {
	const lastLines = 10
	lines := strings.Split(stderr, "\n")
	for _, line := range slices.Backward(lines[max(0, len(lines)-lastLines):]) {
		if found := cause(strings.TrimSpace(line)); found != "" && (failed || isAlarm(line)) {
			return found, line
		}
	}
	return "", ""
}
