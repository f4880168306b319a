import type { Session } from "../query/session.js";
import type { ModelView } from "../semantic/model-view.js";
import type { Wiki } from "../semantic/wiki.js";

/** The three places that say what data means, each as one caller sees it. */
export interface Knowledge {
  readonly session: Session;
  readonly wiki: Wiki;
  readonly model: ModelView;
}
