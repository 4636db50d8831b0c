package archive

import (
	"archive/tar"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/manage/inventory"
	"github.com/jitonce/jitonce/internal/ui"
)

// Why an archive is refused.
var (
	ErrForeign  = errors.New("it is not an archive that `jitonce export` wrote")
	ErrBroken   = errors.New("it is cut short or damaged")
	ErrNewer    = errors.New("a newer jitonce wrote it")
	ErrTooLarge = errors.New("it is too large when unpacked")
)

const (
	maxWindow = 128 << 20 // what `zstd --long` uses, should somebody compress an archive again
	maxJSON   = 64 << 10
	// Tar spends at most this on a member's headers and padding, or on its end. An archive with more is refused.
	maxFraming = 64 << 10
)

// A reader goes through an archive once. No member's name ever becomes a path.
type reader struct {
	decoder *zstd.Decoder
	stream  io.LimitedReader
	members *tar.Reader
}

func open(r io.Reader) (*reader, error) {
	decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	if err != nil {
		return nil, err
	}
	archive := &reader{decoder: decoder, stream: io.LimitedReader{R: decoder}}
	archive.members = tar.NewReader(&archive.stream)
	var first start
	header, err := archive.next()
	switch {
	case errors.Is(err, zstd.ErrMagicMismatch) || errors.Is(err, tar.ErrHeader) || errors.Is(err, io.EOF):
		err = ErrForeign
	case err != nil:
	case header.Name != startName:
		err = fmt.Errorf("%w, since it starts with %q", ErrForeign, ui.Shorten(header.Name, 100))
	default:
		err = archive.readJSON(&first)
	}
	if err == nil && first.Format > format {
		err = fmt.Errorf("%w, in format %d", ErrNewer, first.Format)
	} else if err == nil && first.Format != format {
		err = ErrForeign
	}
	if err != nil {
		decoder.Close()
		return nil, classify(err)
	}
	return archive, nil
}

// IsExport reports whether r starts like an archive.
func IsExport(r io.Reader) bool {
	archive, err := open(r)
	if err == nil {
		archive.decoder.Close()
	}
	return err == nil
}

// next must come after all of the previous member has been read.
func (r *reader) next() (*tar.Header, error) {
	r.stream.N = maxFraming
	header, err := r.members.Next()
	if err != nil {
		return nil, err
	}
	if header.Typeflag != tar.TypeReg {
		return nil, fmt.Errorf("%w, since %q is a link or some other special file", ErrForeign, ui.Shorten(header.Name, 100))
	}
	r.stream.N = math.MaxInt64
	return header, nil
}

func (r *reader) readJSON(value any) error {
	text, err := io.ReadAll(io.LimitReader(r.members, maxJSON))
	if err == nil && (len(text) == maxJSON || json.Unmarshal(text, value) != nil) {
		err = ErrForeign
	}
	return err
}

// read shows each entry to visit, which must read all of it or none. It fails unless the archive is complete.
func read(r io.Reader, maxSize int64, visit func(ref entry.Ref, size int64, content io.Reader) error) error {
	archive, err := open(r)
	if err != nil {
		return err
	}
	defer archive.decoder.Close()
	var seen inventory.Total
	for {
		header, err := archive.next()
		if err != nil {
			return classify(err)
		}
		if header.Name == endName {
			return classify(archive.finish(seen))
		}
		ref, err := entry.ParseRef(strings.TrimSuffix(strings.TrimPrefix(header.Name, entryFolder), entrySuffix))
		if err != nil || header.Name != entryFolder+ref.String()+entrySuffix {
			return fmt.Errorf("%w, since it holds %q", ErrForeign, ui.Shorten(header.Name, 100))
		}
		if header.Size > maxSize-seen.Bytes {
			return ErrTooLarge
		}
		seen.Add(header.Size)
		if err := visit(ref, header.Size, archive.members); err != nil {
			return err
		}
		if _, err := io.Copy(io.Discard, archive.members); err != nil {
			return classify(err)
		}
	}
}

// finish reads to the very end, where the compressor keeps its checksum.
func (r *reader) finish(seen inventory.Total) error {
	var promised inventory.Total
	if err := r.readJSON(&promised); err != nil {
		return err
	}
	if _, err := r.next(); !errors.Is(err, io.EOF) || promised != seen {
		return ErrBroken
	}
	_, err := io.Copy(io.Discard, &r.stream)
	if r.stream.N == 0 {
		return ErrBroken
	}
	return err
}

// classify turns the errors of tar and zstd into ErrBroken. An error of the disk that holds the archive stays as it is.
func classify(err error) error {
	var medium *fs.PathError
	switch {
	case err == nil || errors.Is(err, ErrForeign) || errors.Is(err, ErrNewer) || errors.As(err, &medium):
		return err
	case errors.Is(err, entry.ErrNewer):
		return ErrNewer
	}
	return ErrBroken
}
