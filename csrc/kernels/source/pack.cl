// A work item packs a range of k for a range of panels.
#define RUN 64
const i64 first_k = work_item % depth_blocks * block_depth;
const i64 last_k = m_min(first_k + block_depth, depth);
const i64 first_panel = work_item / depth_blocks % panel_blocks * block_panels;
const i64 last_panel = m_min(first_panel + block_panels, panels);
const i64 batch = work_item / depth_blocks / panel_blocks;
packed += batch * panels * depth * WIDTH;
${walk}
