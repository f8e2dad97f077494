export { type FakeClock, fakeClock } from './fake-clock.ts';
export {
  type Fault,
  type FaultyUpstream,
  faultyUpstream,
  type UpstreamHandler,
  type UpstreamRequest,
} from './faulty-upstream.ts';
