package operation

import (
	"clawrun/internal/format/exchange"
)

func (*execution) recordRequest(exchange.Request) func(int, exchange.Stop) {
	return func(int, exchange.Stop) {}
}
