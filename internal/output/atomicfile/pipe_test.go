package atomicfile

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/surface/jsonline"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
)

// linesIntoPipe writes a burst of live lines, as a job does on starting, and then a line every 10 ms or slower.
func linesIntoPipe(t *testing.T, burst, total int) (out *os.File, done <-chan struct{}) {
	out, in, err := os.Pipe()
	require.NoError(t, err)
	file, err := NewGroup(t.Context(), nil, source.Config{}, nil).Create(fmt.Sprint("/proc/self/fd/", in.Fd()))
	require.NoError(t, err)
	require.NoError(t, in.Close())
	write := func() error {
		line := jsonline.FieldsOf(interop.Stamp{Received: time.Now()})
		return errors.Join(json.NewEncoder(file).Encode(line), file.FlushLive())
	}
	for range burst {
		require.NoError(t, write())
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for n := burst; n < total && write() == nil; n++ {
			time.Sleep(10 * time.Millisecond)
		}
		_, _ = file.End(Finish, func() (bool, error) { return true, file.Flush() })
	}()
	t.Cleanup(func() {
		_ = out.Close() // the test may have
		<-ended
	})
	return out, ended
}

func TestLiveASlowReaderCatchesUpAfterABurst(t *testing.T) {
	t.Parallel()
	for name, reader := range map[string]func(io.Reader) io.Reader{
		"with a buffer, as Python reads":  func(r io.Reader) io.Reader { return r },
		"byte by byte, as the shell does": iotest.OneByteReader,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const burst, pace = 12, 200 * time.Millisecond // longer, in all, than initialTimeout
			out, _ := linesIntoPipe(t, burst, 1e6)
			lines := bufio.NewScanner(reader(out))
			// Without pacing, each line would be staler than the last. A busy machine delays only some lines.
			for n, age := 0, time.Hour; n < burst+8 || age > 4*pace; n++ {
				require.Less(t, n, 100, "the lines never became fresh")
				time.Sleep(pace)
				require.True(t, lines.Scan())
				var line jsonline.FrameFields
				require.NoError(t, json.Unmarshal(lines.Bytes(), &line))
				age = time.Since(time.UnixMicro(int64(line.Received * 1e6)))
			}
		})
	}
}

func TestLiveAReaderThatWaitsForTheEndGetsIt(t *testing.T) {
	t.Parallel()
	out, done := linesIntoPipe(t, 1, 5)
	<-done
	count := 0
	for lines := bufio.NewScanner(out); lines.Scan(); {
		count++
	}
	assert.Equal(t, 5, count)
}

func TestAReaderThatLeavesIsNotWaitedFor(t *testing.T) {
	out, in, err := os.Pipe()
	require.NoError(t, err)
	defer func() { _ = in.Close() }()
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		slow := &pipe{handle: in, laggedAt: start, timeout: initialTimeout}
		require.NoError(t, slow.writePaced(func() error {
			_, err := in.WriteString("unread\n")
			return errors.Join(err, out.Close())
		}))
		assert.Zero(t, time.Since(start))
	})
}
