package valkey

import (
	"context"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// watchers shares one connection among all who wait. change.lua publishes each change on the channel of its name's stem.
type watchers struct {
	mutex   sync.Mutex
	signals map[string]map[chan struct{}]bool // by channel

	subscribing  sync.Mutex // held across requests, so that they reach the server in order
	subscription *redis.PubSub
	idle         *time.Timer
}

// Watch implements backend.Server.
func (d *Database) Watch(ctx context.Context, stem string) <-chan struct{} {
	w, channel, signal := &d.watchers, indexKey+":"+stem, make(chan struct{}, 1)
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.signals == nil {
		w.signals = map[string]map[chan struct{}]bool{}
	}
	if w.signals[channel] == nil {
		w.signals[channel] = map[chan struct{}]bool{}
	}
	w.signals[channel][signal] = true
	go d.subscribeIfWatched(channel)
	context.AfterFunc(ctx, func() {
		w.mutex.Lock()
		if delete(w.signals[channel], signal); len(w.signals[channel]) == 0 {
			delete(w.signals, channel)
		}
		w.mutex.Unlock()
		d.subscribeIfWatched(channel)
	})
	return signal
}

// subscribeIfWatched brings the server up to date with a channel's watchers. It ignores failures: the library
// subscribes again when it has reconnected, and until then waiters poll.
func (d *Database) subscribeIfWatched(channel string) {
	w, ctx := &d.watchers, context.Background()
	w.subscribing.Lock()
	defer w.subscribing.Unlock()
	if w.subscription == nil {
		w.subscription = d.client.Subscribe(ctx)
		go w.deliver(w.subscription.ChannelWithSubscriptions(redis.WithChannelHealthCheckInterval(idleLife / 2)))
	}
	w.mutex.Lock()
	watched := w.signals[channel] != nil
	w.mutex.Unlock()
	if w.idle == nil {
		w.idle = time.AfterFunc(idleLife, w.closeIfIdle)
	}
	w.idle.Reset(idleLife)
	if watched {
		_ = w.subscription.Subscribe(ctx, channel)
	} else {
		_ = w.subscription.Unsubscribe(ctx, channel)
	}
}

// closeIfIdle gives the connection back, since a job may compile for a minute and then run for days.
func (w *watchers) closeIfIdle() {
	w.subscribing.Lock()
	defer w.subscribing.Unlock()
	w.mutex.Lock()
	unwatched := len(w.signals) == 0
	w.mutex.Unlock()
	if unwatched && w.subscription != nil {
		_, w.subscription = w.subscription.Close(), nil
	}
}

// deliver also signals when a subscription begins, since changes before that were not heard.
func (w *watchers) deliver(messages <-chan any) {
	for message := range messages {
		var channel string
		switch message := message.(type) {
		case *redis.Message:
			channel = message.Channel
		case *redis.Subscription:
			channel = message.Channel
		}
		w.mutex.Lock()
		for signal := range w.signals[channel] {
			select {
			case signal <- struct{}{}:
			default:
			}
		}
		w.mutex.Unlock()
	}
}
