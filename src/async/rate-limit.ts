import { LRUCache } from "lru-cache";

/** Beyond this, the caller not seen for longest starts again with a full allowance. */
const MAX_CALLERS = 50_000;

/** A token bucket for each caller. */
export class RateLimiter {
  private readonly buckets = new LRUCache<string, { readonly left: number; readonly at: number }>({ max: MAX_CALLERS });

  constructor(
    private readonly limit: { readonly requests: number; readonly perMs: number },
    private readonly now = () => performance.now(),
  ) {}

  /** Takes `cost` requests from the allowance and gives 0, or takes nothing and gives the milliseconds to wait. */
  spend(caller: string, cost: number): number {
    const { requests, perMs } = this.limit;
    const at = this.now();
    const bucket = this.buckets.get(caller);
    const left = bucket ? Math.min(requests, bucket.left + ((at - bucket.at) * requests) / perMs) : requests;
    if (left < cost) return ((cost - left) * perMs) / requests;
    this.buckets.set(caller, { left: left - cost, at });
    return 0;
  }
}
