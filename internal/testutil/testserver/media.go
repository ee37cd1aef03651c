package testserver

import (
	"fmt"
	"strings"
	"testing"

	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
)

// The only user who may read the path "locked".
const (
	User     = "ann"
	Password = "s3cret-word"
)

const mediaConfig = `logLevel: error
webrtc: false
srt: false
rtspTransports: [udp, tcp]
rtspAddress: %s
rtpAddress: %s
rtcpAddress: %s
rtmpAddress: %s
hlsAddress: %s
hlsVariant: mpegts
hlsAlwaysRemux: true
hlsSegmentDuration: 1s
authInternalUsers:
  - {user: any, permissions: [{action: publish}, {action: read, path: "~^cam"}]}
  - {user: %s, pass: %s, permissions: [{action: read}]}
paths:
  all_others:
`

// Media is a streaming server, mediamtx. Anyone may read the paths that start with "cam".
type Media struct {
	Server
	// RTSP, RTMP and HLS are the server's HOST:PORT for each protocol.
	RTSP, RTMP, HLS string
}

// Loopback returns the HOST:PORT of a port on 127.0.0.1.
func Loopback(port int) string { return fmt.Sprint("127.0.0.1:", port) }

// NewMedia returns a server that has not been started. The settings are further lines of its configuration file.
func NewMedia(tb testing.TB, settings ...string) *Media {
	return newMedia(tb, mediaConfig, settings)
}

// NewLockedMedia is [NewMedia] for a server to which only [User] may publish.
func NewLockedMedia(tb testing.TB) *Media {
	moveRight := strings.NewReplacer("{action: publish}, ", "", "[{action: read}]", "[{action: read}, {action: publish}]")
	return newMedia(tb, moveRight.Replace(mediaConfig), nil)
}

func newMedia(tb testing.TB, template string, settings []string) *Media {
	m := &Media{RTSP: Loopback(Port()), RTMP: Loopback(Port()), HLS: Loopback(Port())}
	rtp := Port()
	text := fmt.Sprintf(template, m.RTSP, Loopback(rtp), Loopback(rtp+1), m.RTMP, m.HLS, User, Password)
	config := writeConfig(tb, "mediamtx.yml", text+strings.Join(settings, "\n"))
	m.Server = Server{tb: tb, command: []string{Need(tb, "mediamtx", "`make servers`"), config}, address: m.HLS}
	return m
}

// Publish plays a clip to a path, over and over.
func (m *Media) Publish(path, clip string) (stop func()) {
	return Play(m.tb, clip, "-f rtsp -rtsp_transport tcp rtsp://"+m.RTSP+"/"+path)
}

// Play makes ffmpeg send a clip in a loop, in real time. The output is ffmpeg's output arguments.
func Play(tb testing.TB, clip, output string) (stop func()) {
	input := []string{
		"-nostdin", "-readrate", "1", "-readrate_initial_burst", "0.001", "-stream_loop", "-1", "-i", clip, "-c", "copy",
	}
	return start(tb, "ffmpeg", append(input, strings.Fields(output)...)...)
}

// Footage returns the path of a clip like a camera's stream: 25 frames/s, with a keyframe each second and no B-frames.
func Footage(tb testing.TB, size, codec string) string {
	return testclip.Make(tb, "camera.mkv", "-f lavfi -i testsrc2=r=25:d=4:s="+size+" "+codec+" -g 25 -bf 0")
}
