// This runs in the page's own world, before its scripts. No request is made for a message on
// a socket that is already open, so while a tool works, such messages are dropped here.
key => {
  let guarded = false;
  const dispatch = dispatchEvent.bind(window), Report = CustomEvent, apply = Reflect.apply;
  addEventListener(key, event => { guarded = event.detail }, true);
  for (const kind of [WebSocket, globalThis.RTCDataChannel].filter(Boolean)) {
    const send = kind.prototype.send;
    kind.prototype.send = function (...message) {
      if (!guarded) return apply(send, this, message);
      dispatch(new Report(key + '-dropped', {detail: 'a message to ' + (this.url ?? 'a peer')}));
    };
  }
}
