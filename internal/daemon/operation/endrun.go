package operation

import (
	"context"
	"fmt"
	"slices"
	"syscall"
	"time"

	"clawrun/internal/api"
)

// EndRun kills the commands of a run, and waits until their operations have been made.
func (s *Service) EndRun(ctx context.Context, request *api.EndRun) (reply api.Reply, err error) {
	const patience, period = 5 * time.Minute, 10 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		left := slices.DeleteFunc(s.executions(), func(c *execution) bool {
			return c.Request.Run != request.As.Run || slices.Contains(request.Keep, c.Request.ID) || request.KeepJobs && c.agent == nil && c.notices.isDetached()
		})
		if len(left) == 0 || request.As.Run == "" || request.KeepAll {
			break
		}
		for _, c := range left {
			c.kill()
		}
		select {
		case <-ctx.Done():
			return reply, fmt.Errorf("%s has not ended; `clawrun ps` lists it, and `clawrun stop` ends it", left[0].Request.ID)
		case <-time.After(period):
		}
	}
	// A profile that has become faulty is reported by the run's next command.
	if profile, err := s.Planner.Profile(&request.As); err == nil {
		if spent := s.Runs.Of(request.As.Run, request.As.Workspace).Spent(profile.Budget); spent != "" {
			reply.Notes = []string{spent}
		}
	}
	return reply, nil
}

// kill does nothing to a command that is being started or settled, so its caller must try again.
func (c *execution) kill() {
	if !c.job.settling.TryLock() {
		return
	}
	defer c.job.settling.Unlock()
	select {
	case <-c.job.ended:
	default:
		c.process.Signal(syscall.SIGKILL)
	}
}
