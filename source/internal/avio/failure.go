package avio

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/asticode/go-astiav"
	"golang.org/x/sys/unix"

	"github.com/vidinfer/vidinfer/internal/base/web"
	"github.com/vidinfer/vidinfer/option"
)

var (
	// ErrUnauthorized is returned when a server refuses the user or the password.
	ErrUnauthorized = errors.New("access was refused: check the user and password")
	// ErrHungUp is returned when an RTMP server pauses and then closes the connection, which is how some servers refuse a
	// password. The pause, which is meant to slow down guessing, distinguishes a refusal from a missing stream.
	ErrHungUp = errors.New("the server waits and then hangs up")
)

// Permanent is a failure that another attempt would not mend.
type Permanent struct{ Err error }

func (p Permanent) Error() string { return p.Err.Error() }
func (p Permanent) Unwrap() error { return p.Err }

// Unreachable is a failure to get any answer.
type Unreachable struct{ Err error }

func (u Unreachable) Error() string { return u.Err.Error() }
func (u Unreachable) Unwrap() error { return u.Err }

var rtmpRefusal = regexp.MustCompile(`(?i)authenticat|authori[sz]|credentials|incorrect username|access ?denied`)

// Classify turns the error of an attempt into [ErrUnauthorized], [ErrHungUp], a [Permanent] or an [Unreachable], where
// one of them fits. took is how long the attempt lasted.
func (r *Remote) Classify(err error, took time.Duration) error {
	isRTMP := strings.HasPrefix(r.Scheme, "rtmp")
	code, _ := errors.AsType[astiav.Error](err)
	status := web.Status(err)
	errno := unix.Errno(-code)
	switch {
	case errors.Is(err, web.ErrUntrusted):
		return option.Errorf(option.Insecure,
			"%w: name its authority's file in SSL_CERT_FILE, or give %s", err, option.Insecure)
	case errors.Is(err, web.ErrAuthorities):
		return Permanent{err}
	case status == http.StatusUnauthorized || status == http.StatusForbidden,
		code == astiav.ErrHttpUnauthorized || code == astiav.ErrHttpForbidden,
		isRTMP && rtmpRefusal.MatchString(err.Error()):
		return ErrUnauthorized
	case isRTMP && took > time.Second && errno == unix.EIO && strings.HasSuffix(err.Error(), "opened: "+code.Error()):
		return ErrHungUp
	case code == astiav.ErrProtocolNotFound:
		return Permanent{fmt.Errorf("this FFmpeg was built without %s", strings.ToUpper(r.Scheme))}
	case r.IsCamera() && (errors.Is(errno, fs.ErrPermission) || errno == unix.ENOTTY || errno == unix.ENODEV):
		return Permanent{err}
	case web.IsUnreachable(err) || code < 0 && unix.ErrnoName(errno) != "":
		return Unreachable{err}
	}
	return err
}

// Silence is the error of a source that has sent nothing for this long. It matches [os.ErrDeadlineExceeded].
type Silence time.Duration

func (s Silence) Error() string {
	return fmt.Sprintf("no video arrived for %v", time.Duration(s).Round(time.Millisecond))
}

// Is serves [errors.Is].
func (Silence) Is(target error) bool { return target == os.ErrDeadlineExceeded }
