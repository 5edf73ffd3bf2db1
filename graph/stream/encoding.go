package stream

import (
	"encoding/base64"
	"errors"
	"fmt"
	"os"

	"github.com/loupe/loupe/internal/atomicfile"
	"github.com/loupe/loupe/internal/codec"
	"github.com/loupe/loupe/internal/sqrtinfo"
)

// A file is the model's marks, the base of the window, and the readings after it.
// Loading adds those readings again, which gives the same bits. The base of version
// 1 has no mixture, no history and no variants.
const (
	formatKind    = "stream"
	formatVersion = 2
)

// Save replaces the file at path with the stream's state, atomically: after a
// crash it holds the old state or the new one.
func (s *Stream) Save(path string) error {
	data, err := s.MarshalBinary()
	if err != nil {
		return err
	}
	return atomicfile.WriteFile(path, data)
}

// Load resumes the stream that [Stream.Save] wrote. It fails as
// [Stream.UnmarshalBinary] does.
func (m *Model) Load(path string) (*Stream, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	s, err := m.decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

// MarshalBinary returns the stream's state. It holds numbers and no factors, so a
// model with Go functions in it resumes like any other.
func (s *Stream) MarshalBinary() ([]byte, error) {
	if s.model == nil {
		return nil, errNoModel
	}
	out, marks := codec.NewWriter(formatKind, formatVersion), s.model.fingerprint()
	out.Int(len(marks))
	for _, m := range marks {
		out.Text(m.part)
		out.Uint64(uint64(m.shape))
		out.Float(m.size)
	}
	out.Bool(s.model.mixes)
	w, base := s.model.worker(), s.at(0)
	defer w.release()
	out.Float(base.time)
	out.Float(base.logZ)
	if err := w.encode(out, &base.state); err != nil {
		return nil, err
	}
	out.Int(s.len - 1)
	for i := 1; i < s.len; i++ {
		e := s.at(i)
		out.Float(e.time)
		out.Text(e.sensor.name)
		out.Text(e.id)
		out.Floats(e.values)
	}
	return out.Finish(), nil
}

// UnmarshalBinary replaces the state of s, which must come from [Model.Start] of
// the same model. It refuses data with [ErrCorrupt], [ErrVersion] or [ErrOtherModel].
func (s *Stream) UnmarshalBinary(data []byte) error {
	loaded, err := s.model.decode(data)
	if err == nil {
		*s = *loaded
	}
	return err
}

// MarshalText returns the binary state in base 64, which is how it appears in JSON.
func (s *Stream) MarshalText() ([]byte, error) {
	data, err := s.MarshalBinary()
	return base64.StdEncoding.AppendEncode(nil, data), err
}

// UnmarshalText is [Stream.UnmarshalBinary] for what [Stream.MarshalText] wrote.
func (s *Stream) UnmarshalText(text []byte) error {
	data, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	return s.UnmarshalBinary(data)
}

func (m *Model) decode(data []byte) (*Stream, error) {
	if m == nil || m.newStore == nil {
		return nil, errNoModel
	}
	in, err := codec.NewReader(data, formatKind, formatVersion)
	if err != nil {
		return nil, err
	}
	if err := m.checkMarks(in); err != nil {
		return nil, err
	}
	s := &Stream{m, window{ring: []entry{m.decodeBase(in)}, len: 1}}
	for n := in.Len(1); n > 0 && in.Err() == nil; n-- {
		r := Reading{Time: in.Float(), Sensor: in.Text(), ID: in.Text(), Value: in.Floats()}
		if in.Err() == nil {
			in.Fail(s.Add(r))
		}
	}
	if err := in.Close(); err != nil {
		return nil, err
	}
	return s, nil
}

func (m *Model) checkMarks(in *codec.Reader) error {
	marks, n := m.fingerprint(), in.Int()
	if in.Err() == nil && n != len(marks) {
		return fmt.Errorf("%w: the state was saved with other sensors", ErrOtherModel)
	}
	for i, want := range marks {
		saved := mark{part: in.Text(), shape: uint32(in.Uint64()), size: in.Float()}
		same := want.matches(saved) || i == 0 && m.settingsMark(!m.spec.AcceptMisfit).matches(saved)
		if in.Err() == nil && !same {
			return fmt.Errorf("%w: %s was different when the state was saved", ErrOtherModel, saved.part)
		}
	}
	if in.Version > 1 && in.Bool() != m.mixes && in.Err() == nil {
		return fmt.Errorf("%w: the method was different when the state was saved", ErrOtherModel)
	}
	return in.Err()
}

func (m *Model) decodeBase(in *codec.Reader) (base entry) {
	base.time, base.logZ = in.Float(), in.Float()
	if in.Fail(m.checkTime(base.time)); !sqrtinfo.Finite([]float64{base.logZ}) {
		in.Fail(errors.New("its evidence is not finite"))
	}
	w := m.worker()
	defer w.release()
	w.store.decode(in, &base.state)
	return base
}
