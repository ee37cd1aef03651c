package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
	"github.com/vidinfer/vidinfer/internal/testutil/testserver"
)

func metric(t *testing.T, page, name string) (sum float64) {
	for _, match := range regexp.MustCompile(`(?m)^`+name+`(?:\{.*\})? (.*)$`).FindAllStringSubmatch(page, -1) {
		value, err := strconv.ParseFloat(match[1], 64)
		require.NoError(t, err)
		sum += value
	}
	return sum
}

// Eight cameras go through the gate, a model, the tracker, the page and a broker, with a fault every three seconds.
func TestSoak(t *testing.T) {
	length, err := time.ParseDuration(os.Getenv("VIDINFER_TEST_SOAK"))
	if err != nil {
		t.Skip("VIDINFER_TEST_SOAK does not give a length, such as 20m")
	}
	clips := []string{
		spotFootage(t), testserver.Footage(t, "192x144", testclip.X264), testserver.Footage(t, "160x96", testclip.X265),
	}
	media, broker, random := startMedia(t), testserver.NewBroker(t, true), rand.New(rand.NewPCG(1, 6))
	broker.Start()
	var (
		urls    []string
		proxies []*testserver.Proxy
		stops   []func()
	)
	for i, c := range slices.Repeat([][2]string{
		{"rtsp://%s/cam%d", media.RTSP},
		{"rtsp://%s/cam%d", media.RTSP},
		{"rtmp://%s/cam%d", media.RTMP},
		{"http://%s/cam%d/index.m3u8", media.HLS},
	}, 2) {
		proxies = append(proxies, testserver.NewProxy(t, c[1]))
		stops = append(stops, media.Publish(fmt.Sprint("cam", i), clips[0]))
		urls = append(urls, fmt.Sprintf(c[0], proxies[i].Address, i))
	}
	republish := func(i int) {
		stops[i]()
		choices := map[bool]int{true: 3, false: 2}[strings.HasPrefix(urls[i], "rtsp")] // HEVC is only for RTSP here
		stops[i] = media.Publish(fmt.Sprint("cam", i), clips[random.IntN(choices)])
	}
	page := testserver.Loopback(testserver.Port())
	const line = "infer %s --model spotter.onnx --gate --track -o /dev/null --serve %s --publish mqtt://%s"
	p := startLive(t, fmt.Sprintf(line, strings.Join(urls, " "), page, broker.Address))
	awaitStatus(t, "http://"+page+"/healthz", 200)

	var samples []string
	for start := time.Now(); time.Since(start) < length; {
		i := random.IntN(len(urls))
		switch roll := random.IntN(20); {
		case roll < 6:
			proxies[i].Drop()
		case roll < 12:
			proxies[i].Silence()
		case roll < 18:
			republish(i)
		case roll < 19:
			broker.Stop()
			broker.Start()
		default:
			media.Stop()
			media.Start()
			for i := range urls {
				republish(i)
			}
		}
		time.Sleep(3 * time.Second)
		proxies[i].Restore()
		get("http://" + page + "/picture?source=" + urls[(i+1)%len(urls)])
		samples = append(samples, awaitStatus(t, "http://"+page+"/metrics", 200))
	}
	last := samples[len(samples)-1]
	t.Logf("%d faults made, %.0f connections retried, %.0f frames",
		len(samples), metric(t, last, "vidinfer_source_faults_total"), metric(t, last, "vidinfer_source_frames_total"))
	for _, name := range []string{"process_resident_memory_bytes", "go_goroutines", "go_threads", "process_open_fds"} {
		var medians []float64
		for fifth := range slices.Chunk(samples[len(samples)%5:], len(samples)/5) {
			var values []float64
			for _, sample := range fifth {
				values = append(values, metric(t, sample, name))
			}
			medians = append(medians, slices.Sorted(slices.Values(values))[len(values)/2])
		}
		t.Logf("%s, the median of each fifth: %.0f", name, medians)
		assert.LessOrEqual(t, medians[4], 1.05*medians[1]+3, name)
	}
	for _, url := range urls {
		awaitStatus(t, "http://"+page+"/healthz?source="+url, 200)
	}
	p.interrupt()
}
