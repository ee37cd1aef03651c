package schedule

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sync/semaphore"
)

func TestSpareCoresLeaveIfTheyWouldHoldTheFileUp(t *testing.T) {
	for pace, stay := range map[time.Duration]bool{2 * time.Millisecond: true, 3 * time.Millisecond: false} {
		p := &parallel{pool: &Pool{Engines: 1, SpareCores: semaphore.NewWeighted(1)}}
		p.pool.sessions.Store(2)
		p.spare.gpuPace.Store(int64(time.Millisecond))
		assert.Equal(t, stay, p.keepsSpareCores(pace), pace)
	}
}
