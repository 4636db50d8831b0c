package entry

import "sync"

// A Pool gives all who use an entry at the same time one copy of it. The ranks of a node load the same kernels
// together, and a copy for each would multiply a large one by the number of ranks. The zero value is empty.
type Pool struct {
	mutex  sync.Mutex
	copies map[Ref]*pooled
}

type pooled struct {
	loaded chan struct{}
	entry  *Entry // nil if the load failed
	users  int
}

// Load returns the entry that ref names, and calls load unless a copy is open or on its way.
// The copy is freed when the last of its users has closed theirs.
func (p *Pool) Load(ref Ref, load func() (*Entry, error)) (*Entry, error) {
	for {
		shared, isFirst := p.join(ref)
		var err error
		if isFirst {
			err = p.fill(ref, shared, load)
		}
		if <-shared.loaded; shared.entry != nil {
			own := *shared.entry
			own.release = sync.OnceFunc(func() { p.leave(ref, shared) })
			return &own, nil
		}
		if isFirst { // The others may have another source, so each gets its turn.
			return nil, err
		}
	}
}

func (p *Pool) join(ref Ref) (shared *pooled, isFirst bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if shared = p.copies[ref]; shared == nil {
		if p.copies == nil {
			p.copies = map[Ref]*pooled{}
		}
		shared, isFirst = &pooled{loaded: make(chan struct{})}, true
		p.copies[ref] = shared
	}
	shared.users++
	return shared, isFirst
}

func (p *Pool) fill(ref Ref, shared *pooled, load func() (*Entry, error)) (err error) {
	defer func() { // even after a panic, which the agent survives
		if shared.entry == nil {
			p.mutex.Lock()
			delete(p.copies, ref)
			p.mutex.Unlock()
		}
		close(shared.loaded)
	}()
	e, err := load()
	if err == nil {
		shared.entry = e
	}
	return err
}

func (p *Pool) leave(ref Ref, shared *pooled) {
	p.mutex.Lock()
	shared.users--
	isLast := shared.users == 0
	if isLast {
		delete(p.copies, ref)
	}
	p.mutex.Unlock()
	if isLast {
		shared.entry.Close()
	}
}
