// What a gate must answer for every token that was ever made. Endings are kept here, where no
// restore reaches them. Times are real ones, whatever the machine's clock shows.

const DAY = 86_400_000;

export class Model {
  /** Each has its `text`, `id`, `subject`, `pepper`, `notBefore`, `expiresAt`, `holder` and `row`. */
  tokens = [];
  /** The IDs of revoked credentials, and the disabled subjects. */
  revoked = new Set();
  disabled = new Set();
  /** False while the database is lost, or waits for `restore`. */
  serving = true;
  /** The peppers in the keyring, and whether one that the catalog expects is not among them. */
  peppers = new Set();
  lacksPepper = false;
  /** Days that have really passed, and how far ahead the clock is. */
  days = 0;
  skew = 0;
  /** While a jump is unconfirmed: the last day that was witnessed, and the latest that was shown. */
  doubt = null;

  /** A rotation ends the tokens that a credential has had. A revocation also ends any that turn up. */
  endTokens(id) {
    for (const token of this.tokens) if (token.id === id) token.ended = true;
  }

  revoke(id) {
    this.revoked.add(id);
    this.endTokens(id);
  }

  /** A restored database knows only the rows that its backup held. */
  restore({ rows, doubt, days }) {
    for (const token of this.tokens) {
      token.lost = !rows.has(token.row);
      Object.assign(token, rows.get(token.row));
    }
    this.jump(doubt?.from ?? days, doubt?.to ?? days);
  }

  jump(from, to) {
    this.doubt = {
      from: Math.min(from, this.doubt?.from ?? from),
      to: Math.max(to, this.doubt?.to ?? to),
    };
  }

  stands(token) {
    return !token.ended && !token.lost && !this.revoked.has(token.id);
  }

  /** Whether its holder can count on it, now or once its subject is enabled and its time has come. */
  works(token) {
    return this.stands(token) && this.peppers.has(token.pepper) &&
      timeOn(this.days) < token.expiresAt;
  }

  /** The statuses that are right. There is more than one only where 503 may stand for the other. */
  verdicts(token) {
    if (!this.serving) return [503];
    if (!this.stands(token) || this.disabled.has(token.subject)) return this.#refusal();
    const phase = (days) => +(timeOn(days) >= token.notBefore) + +(timeOn(days) >= token.expiresAt);
    const valid = phase(this.days) === 1;
    if (valid && !this.peppers.has(token.pepper)) return [503];
    const right = valid ? [200] : this.#refusal();
    if (!this.doubt) return right;
    const latest = Math.max(this.doubt.to, this.days + this.skew, this.days);
    const tooFarBack = this.days + this.skew < latest - 299;
    return tooFarBack || phase(this.doubt.from) !== phase(latest) ? [...right, 503] : right;
  }

  /** A gate looks at a credential's pepper before it looks at its state. */
  #refusal() {
    return this.lacksPepper ? [401, 503] : [401];
  }
}

const realNow = Date.now;

export const timeOn = (days) => realNow() + days * DAY;
