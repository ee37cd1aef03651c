package source

import (
	"cmp"
	"context"
	"errors"
	"regexp"

	"github.com/vidinfer/vidinfer/source/internal/avio"
)

var (
	// streamExtension is that of a file or of a stream, and streamWord is in the paths of cameras and playlists.
	streamExtension = regexp.MustCompile(`(?i)\.(ts|flv|mjpe?g)$`)
	streamWord      = regexp.MustCompile(`(?i)mjpe?g|\.(m3u8|mpd|cgi)$`)
)

// namesFile is true of a web address that ends as a video's name does.
func namesFile(r *avio.Remote) bool { return r.IsWeb() && mediaExtension.MatchString(r.Path) }

// mayBeLive is false where the name settles it.
func mayBeLive(r *avio.Remote) bool { return !namesFile(r) || streamExtension.MatchString(r.Path) }

// namesStream is true of a web address that looks like a camera's or a playlist's.
func namesStream(r *avio.Remote) bool { return streamWord.MatchString(r.Path) && mayBeLive(r) }

// seemsLive guesses from a failure to open an address. A server that answers that it has no such file is believed.
func seemsLive(r *avio.Remote, failure error) bool {
	_, isDown := errors.AsType[avio.Unreachable](failure)
	return !r.IsWeb() || namesStream(r) || !namesFile(r) && isDown
}

// remote returns nil unless the input is a valid URL or a camera.
func (in Input) remote() *avio.Remote {
	if in.Reader != nil || in.OwnFrames != nil {
		return nil
	}
	r, _ := avio.ParseRemote(in.Path) // opening the input reports a bad URL
	return r
}

// MayBeLive is false if an input is known to be a file, or a pipe that is read as one, without opening it.
func (c Config) MayBeLive(in Input) bool {
	if c.Live != nil {
		return *c.Live
	}
	r := in.remote()
	return r != nil && mayBeLive(r)
}

// Version asks a web server for what frames of that input would now have as their [interop.Stamp.Version].
func (c Config) Version(ctx context.Context, in Input) (string, error) {
	if !in.remote().IsWeb() {
		return "", nil
	}
	l, err := locate(ctx, in, c)
	if err != nil {
		return "", err
	}
	defer l.Close()
	connection, err := l.Connect(ctx, false)
	if err != nil {
		return "", err
	}
	defer connection.Close()
	return connection.Web.Version, nil
}

// location is an input's, with what its connections have taught.
type location struct {
	*avio.Location
	opening, reading patience
	// live is nil until it is known.
	live *bool
	// played holds a live playlist's last packets.
	played played
	// paced is set once a web server has been seen to send in real time.
	paced bool
	// first is the packet that the last connection began with, if that one came to a clean end.
	first *mark
}

func locate(ctx context.Context, in Input, config Config) (l *location, err error) {
	l = &location{live: new(config.calledLive())}
	if in.Reader != nil {
		l.Location, err = avio.LocateReader(ctx, in.Reader)
	} else {
		options := avio.Options{Timeout: config.timeout(), Insecure: config.Insecure, RTSPTransport: string(cmp.Or(config.RTSPTransport, TCP))}
		l.Location, err = avio.Locate(ctx, in.Path, options)
	}
	if err != nil {
		return nil, err
	}
	r := l.Remote
	if r == nil {
		return l, nil
	}
	if l.live = config.Live; l.live == nil && (!r.IsWeb() || !mayBeLive(r)) {
		l.live = new(!r.IsWeb())
	}
	l.opening = patience{timeout: config.timeout(), needed: 1}
	l.reading = patience{timeout: config.timeout(), needed: readsToJudgeBy}
	if config.Timeout > 0 {
		l.beFullyPatient()
	}
	return l, nil
}

func (l *location) isLive() bool { return l.live != nil && *l.live }

func (l *location) beFullyPatient() {
	l.opening.longest, l.reading.longest = l.opening.timeout, l.reading.timeout
}
